//! Appends JSON lines to a partition of a table. The benchmark runs it beside Alibaba's Java SDK.
//!
//! `upload ENDPOINT PROJECT TABLE LEVEL=VALUE FILE TIMES` reads the file once, and uploads it so many
//! times, as a block each. The keys come from the `ALIBABA_CLOUD_*` variables.

use std::env;
use std::error::Error;
use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use kakehi_maxcompute::{Block, Client, Column, Credentials, PartitionSpec, Settings};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [endpoint, project, table, partition, file, times] = &arguments[..] else {
        return Err("usage: upload ENDPOINT PROJECT TABLE LEVEL=VALUE FILE TIMES".into());
    };
    let credentials = Credentials {
        access_key_id: env::var("ALIBABA_CLOUD_ACCESS_KEY_ID")?,
        access_key_secret: env::var("ALIBABA_CLOUD_ACCESS_KEY_SECRET")?.into(),
        security_token: None,
    };
    let client = Client::new(Settings::new(endpoint, project, credentials))?;
    let partition = PartitionSpec::new(partition.split_once('='))?;
    let (upload, session) = client.begin_upload(table, &partition, false).await?;

    let fields = session.schema.columns.iter().map(Column::arrow);
    let schema = Schema::new(fields.collect::<Result<Fields, _>>()?);
    let reader = arrow::json::ReaderBuilder::new(Arc::new(schema)).with_batch_size(8192);
    let reader = reader.build(BufReader::new(File::open(file)?))?;
    let batches = reader.collect::<Result<Vec<_>, _>>()?;

    let mut rows = 0;
    for id in 0..times.parse()? {
        let block = Block::of(&batches)?;
        client.put_block(&upload, id, &block).await?;
        rows += block.rows();
    }
    client.commit_upload(&upload).await?;
    println!("{rows}");
    Ok(())
}
