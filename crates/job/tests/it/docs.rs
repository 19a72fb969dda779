//! The manual's examples work.

use kakehi_job::{Config, JobFile, Parameters, parse_parameter_list};

use crate::time;

const JOB_PAGE: &str = include_str!("../../../../docs/job.md");
const DATAWORKS_PAGE: &str = include_str!("../../../../docs/dataworks.md");

fn examples<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn settings(page: &str) -> Config {
    let mut examples = examples(page, "toml").into_iter();
    let example = examples.find(|example| example.starts_with("# kakehi.toml"));
    Config::parse("kakehi.toml", example.unwrap().as_bytes()).unwrap()
}

/// Each later example is a part of a job, whose sections replace those of the first.
#[test]
fn every_example_of_the_reference_is_a_job_that_tiles() {
    let all = examples(JOB_PAGE, "toml");
    let parts: Vec<_> = all
        .iter()
        .filter(|part| !part.starts_with("# kakehi.toml"))
        .collect();
    assert!(parts.len() > 3);
    for part in parts {
        let mut job: toml::Table = all[0].parse().unwrap();
        job.extend(part.parse::<toml::Table>().unwrap());
        let file = JobFile::parse("job.toml", job.to_string().as_bytes(), &settings(JOB_PAGE));
        let checked =
            file.and_then(|file| file.check_tiling(&Parameters::new(), time("2027-01-02T00:00Z")));
        checked.unwrap_or_else(|error| panic!("{part}\n{error}"));
    }
}

#[test]
fn the_dataworks_example_converts_to_the_toml_shown() {
    let json = examples(DATAWORKS_PAGE, "json")[0];
    let command = DATAWORKS_PAGE
        .split("kakehi convert orders.json")
        .nth(1)
        .unwrap();
    let quoted: Vec<&str> = command.split('\'').collect();
    let file = JobFile::parse("orders.json", json.as_bytes(), &settings(DATAWORKS_PAGE)).unwrap();
    let file = file
        .with_schedule(Some(quoted[1]), &parse_parameter_list(quoted[3]).unwrap())
        .unwrap();
    assert_eq!(
        file.to_toml(),
        *examples(DATAWORKS_PAGE, "toml").last().unwrap()
    );
    file.check_tiling(&Parameters::new(), time("2027-01-02T00:00Z"))
        .unwrap();
}
