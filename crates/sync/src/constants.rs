//! A constant may hold a parameter, such as the business date, and so differ from window to window.
//! Each load keeps its own, so that a late row gets the same values as the rows beside it.

use std::collections::BTreeMap;

use kakehi_job::{Field, Job, Reading, Rest};

/// By the name of the column, or by its number where fields are mapped by position.
pub type Constants = BTreeMap<String, String>;

pub(crate) fn constants_of(job: &Job) -> Constants {
    let mut constants = Constants::new();
    each_constant(&mut job.clone(), |column, value| {
        constants.insert(column, value.clone());
    });
    constants
}

/// A constant that the job has gained since keeps the job's value.
pub(crate) fn with_constants(job: &Job, constants: &Constants) -> Job {
    let mut job = job.clone();
    each_constant(&mut job, |column, value| {
        if let Some(kept) = constants.get(&column) {
            value.clone_from(kept);
        }
    });
    job
}

fn each_constant(job: &mut Job, mut visit: impl FnMut(String, &mut String)) {
    let mut read = |column: String, reading: &mut Reading| {
        if let Field::Constant(value) = &mut reading.field {
            visit(column, value);
        }
    };
    for mapped in &mut job.columns.by_hand {
        read(mapped.name.to_lowercase(), &mut mapped.reading);
    }
    if let Rest::ByPosition(readings) = &mut job.columns.rest {
        for (index, reading) in readings.iter_mut().enumerate() {
            read(format!("#{index}"), reading);
        }
    }
}
