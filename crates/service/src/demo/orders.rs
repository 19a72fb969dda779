//! Made-up orders, with the flaws that real topics have.

use kakehi_job::Window;
use kakehi_kafka::Record;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::TOPIC;

const CITIES: [&str; 5] = ["Hangzhou", "Osaka", "Singapore", "Berlin", "São Paulo"];
const MINUTE: i64 = 60_000;

pub(super) struct Shop {
    random: StdRng,
    orders: u64,
}

impl Shop {
    pub fn new() -> Self {
        Self {
            random: StdRng::seed_from_u64(0),
            orders: 0,
        }
    }

    /// Evenly spread over `span`, but one in ten is held up, and so arrives out of order.
    pub fn history(&mut self, span: Window, count: usize) -> Vec<Record> {
        let step = (span.end - span.start) / count.max(1) as i64;
        let mut arrivals = Vec::new();
        for (index, time) in (0..count).map(|index| (index, span.start + index as i64 * step)) {
            let record = match index == count / 2 {
                true => self.dirty(time),
                false => self.order(time),
            };
            arrivals.push((time + self.delay(10, 20 * MINUTE), record));
        }
        arrivals.sort_by_key(|(arrival, _)| *arrival);
        arrivals.into_iter().map(|(_, record)| record).collect()
    }

    /// An order that arrives `now`.
    pub fn live(&mut self, now: i64) -> Record {
        let time = now - self.delay(30, 5 * MINUTE);
        match self.random.random_ratio(1, 300) {
            true => self.dirty(time),
            false => self.order(time),
        }
    }

    pub fn order(&mut self, time: i64) -> Record {
        let cents = self.random.random_range(300..30_000);
        self.record(time, json!(f64::from(cents) / 100.0))
    }

    fn dirty(&mut self, time: i64) -> Record {
        self.record(time, json!("free"))
    }

    fn delay(&mut self, one_in: u32, most: i64) -> i64 {
        match self.random.random_ratio(1, one_in) {
            true => self.random.random_range(0..most),
            false => 0,
        }
    }

    fn record(&mut self, time: i64, amount: Value) -> Record {
        self.orders += 1;
        let customer = self.random.random_range(0..200_usize);
        let item = |random: &mut StdRng| {
            let sku = format!("SKU-{:03}", random.random_range(1..40));
            json!({ "sku": sku, "quantity": random.random_range(1..4) })
        };
        let count = self.random.random_range(1..4);
        let items: Vec<_> = (0..count).map(|_| item(&mut self.random)).collect();
        let value = json!({
            "order": { "id": self.orders, "amount": amount },
            "customer": { "city": CITIES[customer % CITIES.len()] },
            "items": items,
        });
        Record {
            key: Some(format!("customer-{customer}").into()),
            timestamp: Some(time),
            ..Record::new(TOPIC, value.to_string())
        }
    }
}
