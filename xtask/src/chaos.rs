//! The long form of the chaos trial, which lives with the end-to-end tests.

use anyhow::Result;

use crate::shell::cargo;
use crate::test::with_services;

#[derive(clap::Args)]
pub struct Args {
    /// How many runs to kill
    #[arg(long, default_value_t = 200)]
    kills: u32,

    /// How many times to kill one of the three brokers
    #[arg(long, default_value_t = 5)]
    broker_kills: u32,

    /// Chooses the records, the windows and the moments. The interleaving is still the machine's
    #[arg(long, default_value_t = 1)]
    seed: u32,
}

pub fn run(args: &Args) -> Result<()> {
    with_services(
        cargo()
            .args(["test", "--locked", "-p", "kakehi", "--test", "it"])
            .args(["--", "chaos::", "--ignored", "--nocapture"])
            .env("KAKEHI_TEST_CHAOS_KILLS", args.kills.to_string())
            .env(
                "KAKEHI_TEST_CHAOS_BROKER_KILLS",
                args.broker_kills.to_string(),
            )
            .env("KAKEHI_TEST_CHAOS_SEED", args.seed.to_string()),
    )
}
