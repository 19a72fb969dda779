//! MaxCompute as a destination, on the test server. What it holds is read back with pyodps.

mod check;
mod dataworks;
mod recovery;
mod windows;

use kakehi_testkit::maxcompute::Server;

use crate::sync::scene::{Scene, describe};

/// The usual scene, with its job pointed at the server.
fn scene_on(server: &Server, partitions: i32) -> Scene {
    let mut scene = Scene::new(partitions);
    scene.home.write("kakehi.toml", server.datasource("odps"));
    scene.set("destination.datasource", "odps");
    scene
}

/// The ids in each partition, as `09: 0 2 | 10: 1 3`.
#[track_caller]
fn rows(server: &Server) -> String {
    describe(&server.rows("events"))
}

/// The offsets in the dirty store, sorted.
#[track_caller]
fn dirty(server: &Server) -> Vec<i64> {
    let rows = server.rows("events__dirty");
    let offsets = rows.iter().map(|row| row["kafka_offset"].as_i64().unwrap());
    let mut offsets = Vec::from_iter(offsets);
    offsets.sort_unstable();
    offsets
}
