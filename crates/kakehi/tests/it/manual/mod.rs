//! Runs the manual's examples, reading each from its page.
//!
//! To add one, write a function that takes its text, and name it below with the page and a piece of
//! text that only that block of the page holds.

mod adapter;
mod cluster;
mod dataworks;
mod desk;
mod formats;
mod guarantee;
mod job;
mod library;
mod maxcompute;
mod operations;
mod pages;
mod readme;
mod registry;
mod scheduling;
mod security;
mod tables;
mod values;

use kakehi_testkit::deadline;

use pages::Claim;

/// The blocks that no test runs, and why.
const NOT_RUN: &[(Claim, &str)] = &[
    (("architecture", "--request-->"), "a diagram"),
    (("cluster", "kubectl"), "needs a Kubernetes cluster"),
    (
        ("performance", "cargo xtask bench"),
        "needs a release build",
    ),
];

/// Makes a test of each function, so that no block can be claimed without being handed to one.
macro_rules! examples {
    ($($module:ident::$test:ident($($page:literal: $mark:literal),+);)+) => {
        const RUN: &[Claim] = &[$($(($page, $mark)),+),+];
        $(
            #[test]
            fn $test() {
                let _deadline = deadline(600);
                $module::$test($(&pages::block(($page, $mark))),+);
            }
        )+
    };
}

examples! {
    readme::the_first_command_is_the_demo("README": "cargo run");
    readme::a_topic_becomes_a_table("README": "kakehi init", "README": "Loaded");
    readme::the_demo_serves_the_console("console": "kakehi demo");

    job::both_commands_load_the_same_hour("job": "[source]", "job": "kakehi sync");
    job::rows_choose_their_partition("job": "day,region");
    job::columns_are_filled_by_name("job": "by_name");
    job::limits_let_a_dirty_record_pass("job": "[dirty]");
    job::cron_gives_the_same_window("job": "cron =");
    job::an_expression_has_the_value_shown("job": "kakehi param");
    security::every_shared_data_source_answers("job": "# kakehi.toml");

    values::each_field_fills_its_column("values": "[columns]");
    values::a_reason_reads_as_shown("values": "round = true rounds it");

    formats::an_unknown_topic_is_previewed_and_loaded("formats": "kakehi init");
    formats::delimited_text_is_loaded("formats": "delimiter");
    formats::avro_is_loaded_through_a_registry("formats": "registry =");
    formats::protobuf_is_loaded_with_a_schema_file("formats": "order.proto");
    formats::each_element_gives_a_row("formats": "explode");
    formats::each_condition_filters("formats": "[source.where]");

    guarantee::a_late_order_reaches_its_hour("guarantee": "kakehi send", "guarantee": "Loaded");

    scheduling::a_published_job_is_run_and_waited_for("scheduling": "kakehi publish");
    scheduling::a_backfill_loads_each_hour("scheduling": "kakehi backfill");
    scheduling::a_webhook_fills_its_template("scheduling": "[[webhooks]]");
    scheduling::a_plain_webhook_gets_the_object_shown("scheduling": "\"event\"");

    operations::the_state_goes_to_postgresql("operations": "state =");
    operations::the_alerts_name_series_that_are_served("operations": "groups:");

    tables::each_warehouse_is_reached("tables": "# kakehi.toml");
    tables::files_are_named_as_shown("tables": "_delta_log");
    tables::queries_answer("tables": "kakehi sql");
    tables::ddl_names_the_table("tables": "kakehi ddl");
    tables::vacuum_deletes_a_replaced_file("tables": "kakehi vacuum");

    maxcompute::a_project_is_checked_and_queried("maxcompute": "# kakehi.toml", "maxcompute": "export");

    dataworks::a_json_job_runs_and_converts(
        "dataworks": "# kakehi.toml",
        "dataworks": "\"steps\"",
        "dataworks": "kakehi sync",
        "dataworks": "kakehi convert",
        "dataworks": "[column_defaults]"
    );

    adapter::the_command_and_the_server_each_send("adapter": "kakehi send", "adapter": "\"offset\"");
    adapter::a_request_message_is_sent("adapter": "<record>", "adapter": "curl -F");
    adapter::the_library_sends("adapter": "Adapter::new");

    security::java_stores_open_mutual_tls("security": "security.protocol");
    security::https_takes_a_token_for_its_topics("security": "kakehi adapter", "security": "[tokens.");

    cluster::three_steps_load_a_window("cluster": "kakehi plan");
    cluster::a_spark_application_loads_a_window("cluster": "spark-submit");
}

#[test]
fn every_block_is_run_or_excused() {
    let excused = || NOT_RUN.iter().map(|&(claim, _)| claim);
    let mut idle = Vec::from_iter(excused());
    let mut unclaimed = Vec::new();
    for page in pages::all() {
        for block in pages::blocks(&page) {
            let holds = |&(name, mark): &Claim| name == page && block.contains(mark);
            idle.retain(|claim| !holds(claim));
            if !RUN.iter().copied().chain(excused()).any(|it| holds(&it)) {
                unclaimed.push(format!("{page}.md:\n{block}"));
            }
        }
    }
    assert!(
        unclaimed.is_empty(),
        "no test runs {}",
        unclaimed.join("\n")
    );
    assert!(idle.is_empty(), "no block is left for {idle:?}");
}
