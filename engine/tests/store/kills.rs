//! Kills real writers, while this process reads what they write.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;
use quipu_engine::{Database, NodeId, Value};

use crate::oracle::Model;
use crate::{scale, workload};

const DATABASE_VARIABLE: &str = "QUIPU_KILLS_DATABASE";
const KILLS_PER_DATABASE: usize = 10;

/// The first node counts the commits.
fn start(database: &Database) {
    let mut transaction = database.begin().unwrap();
    let counter = transaction.create_node(&[]).unwrap();
    transaction
        .set_node_property(counter, "commits", 0)
        .unwrap();
    transaction.commit().unwrap();
}

fn read(database: &Database) -> (usize, Model) {
    let mut model = Model::read(&database.snapshot().unwrap()).unwrap();
    let Value::Int(commits) = model.nodes.remove(&NodeId(0)).unwrap().properties["commits"] else {
        panic!("the counter is not a number");
    };
    (commits as usize, model)
}

/// What a commit writes depends only on its number.
fn commit(database: &Database, number: usize, model: &mut Model) {
    let writes = if number.is_multiple_of(9) { 80 } else { 5 };
    let mut transaction =
        workload::prepare(&mut Rng::with_seed(number as u64), database, model, writes).unwrap();
    transaction
        .set_node_property(0, "commits", number as i64)
        .unwrap();
    transaction.commit().unwrap();
}

#[test]
#[ignore = "the process that the other test starts and kills"]
fn writer() {
    let Some(path) = std::env::var_os(DATABASE_VARIABLE) else {
        return;
    };
    let database = Database::open(path).unwrap().with_log_limit(600);
    let (done, mut model) = read(&database);
    for number in done + 1.. {
        commit(&database, number, &mut model);
        println!("\ncommitted {number}");
        if number.is_multiple_of(14) {
            database.compact().unwrap();
        }
    }
}

#[test]
fn a_killed_writer_loses_no_commit_and_readers_never_see_half_of_one() {
    let (kills, mut rng) = (scale(10, 500), Rng::with_seed(1));
    let twin = Database::in_memory(None).unwrap();
    start(&twin);
    let mut history = vec![Model::default()];
    let mut assert_whole = |database: &Database, acknowledged: usize| {
        let (commits, found) = read(database);
        assert!(commits >= acknowledged, "commit {acknowledged} was lost");
        while history.len() <= commits {
            let mut next = history[history.len() - 1].clone();
            commit(&twin, history.len(), &mut next);
            history.push(next);
        }
        assert!(found == history[commits], "commit {commits} is torn");
    };
    for _ in 0..kills / KILLS_PER_DATABASE {
        let scratch = tempfile::tempdir().unwrap();
        let reader = Database::create(scratch.path(), None).unwrap();
        start(&reader);
        for _ in 0..KILLS_PER_DATABASE {
            let mut writer = Command::new(std::env::current_exe().unwrap())
                .args(["kills::writer", "--exact", "--ignored", "--nocapture"])
                .env(DATABASE_VARIABLE, scratch.path())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let lines = BufReader::new(writer.stdout.take().unwrap())
                .lines()
                .map(Result::unwrap);
            let mut acknowledgements =
                lines.filter_map(|line| line.strip_prefix("committed ")?.parse().ok());
            let first = acknowledgements.next().expect("the writer could not start");
            assert_whole(&reader, first);
            std::thread::sleep(Duration::from_micros(rng.u64(..10_000)));
            assert!(
                writer.try_wait().unwrap().is_none(),
                "the writer failed by itself"
            );
            writer.kill().unwrap();
            writer.wait().unwrap();
            let last = acknowledgements.last().unwrap_or(first);
            assert_whole(&reader, last);
            // Half the time the next writer is the first to meet what the last one left.
            if rng.bool() {
                assert_whole(&Database::open(scratch.path()).unwrap(), last);
            }
        }
        reader.check().unwrap();
    }
    println!("kills survived: {kills}");
}
