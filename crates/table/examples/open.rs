//! Prints the seconds that opening a table takes within a running process, for the benchmark.
//!
//! Usage: `open WAREHOUSE TABLE`

use std::error::Error;
use std::time::Instant;

use kakehi_table::Warehouse;
use kakehi_table::delta::{DeltaWarehouse, Location, Settings};

const TRIES: usize = 101;

// The allocator of the `kakehi` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, table] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: open WAREHOUSE TABLE".into());
    };
    let location = Location::Folder(std::path::absolute(folder)?);
    let warehouse = DeltaWarehouse::new(location, Settings::default())?;
    let mut times = Vec::new();
    for _ in 0..TRIES {
        let began = Instant::now();
        warehouse
            .open(table)
            .await?
            .ok_or("there is no such table")?;
        times.push(began.elapsed());
    }
    times.sort();
    println!("{}", times[TRIES / 2].as_secs_f64());
    Ok(())
}
