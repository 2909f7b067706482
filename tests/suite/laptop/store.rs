//! The embedded store. Each `Home` has a connection of its own, as another process would.

use std::os::unix::fs::PermissionsExt;

use blastgate::{
    engine::{Change, StoreError},
    gate::{Delivery, Occasion, SlackNotice, SlackNoticeSpec},
    local::Home,
};
use futures::{StreamExt, stream::BoxStream};
use tempfile::TempDir;

fn open(dir: &TempDir) -> Home {
    Home::open(Some(dir.path())).unwrap()
}

fn notice(name: &str) -> SlackNotice {
    let spec = SlackNoticeSpec { occasion: Occasion::Stop, summary: String::new(), undo: String::new() };
    SlackNotice::new(name, spec, Delivery::default())
}

fn sql(dir: &TempDir, statement: &str) {
    rusqlite::Connection::open(dir.path().join("records.db")).unwrap().execute_batch(statement).unwrap();
}

async fn next<const N: usize>(changes: &mut BoxStream<'static, Change<SlackNotice>>) -> [String; N] {
    let told = changes.take(N).map(|change| format!("{:?}", change.filter_map(|notice| Some(notice.name)).unwrap()));
    told.map(|told| told.replace('"', "")).collect::<Vec<_>>().await.try_into().unwrap()
}

#[tokio::test]
async fn keeps_the_contract() {
    let dir = TempDir::new().unwrap();
    crate::store::keeps_the_contract(&*open(&dir).records().notices, "contract").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_start_together_lose_no_update() {
    let dir = TempDir::new().unwrap();
    let homes = std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(|| open(&dir))).map(|t| t.join().unwrap()));
    let count = async |home: &Home| {
        let notices = home.records().notices;
        notices.ensure(&mut notice("count")).await.unwrap();
        for _ in 0..20 {
            let append = |notice: &mut SlackNotice| {
                notice.spec.summary.push('x');
                true
            };
            notices.update("count", append).await.unwrap();
        }
    };
    futures::future::join_all(homes.iter().map(count)).await;
    assert_eq!(open(&dir).records().notices.get("count").await.unwrap().unwrap().spec.summary.len(), 120);
}

#[tokio::test]
async fn a_watch_sees_other_writers_and_lists_again_if_it_missed_a_removal() {
    let dir = TempDir::new().unwrap();
    let (mut changes, other) = (open(&dir).records().notices.watch(), open(&dir).records().notices);
    assert_eq!(next(&mut changes).await, ["Relisting", "Synced"]);
    for name in ["a", "b", "c", "d"] {
        other.create(&mut notice(name)).await.unwrap();
    }
    assert_eq!(next(&mut changes).await, ["Put(a)", "Put(b)", "Put(c)", "Put(d)"]);
    other.delete("a").await.unwrap();
    assert_eq!(next(&mut changes).await, ["Removed(a)"]);
    other.create(&mut notice("a")).await.unwrap();
    assert_eq!(next(&mut changes).await, ["Put(a)"]);

    other.delete("b").await.unwrap();
    sql(&dir, "UPDATE records SET removed = 1 WHERE name = 'b'");
    other.delete("c").await.unwrap();
    assert_eq!(next(&mut changes).await, ["Relisting", "Put(a)", "Put(d)", "Synced"]);
}

#[tokio::test]
async fn the_vault_keeps_items_as_they_were_put() {
    let dir = TempDir::new().unwrap();
    let vault = open(&dir).records().vault;
    vault.put("entry", "item", b"\0first").await.unwrap();
    assert!(matches!(vault.put("entry", "item", b"second").await, Err(StoreError::Conflict)));
    assert_eq!(vault.get("item").await.unwrap(), b"\0first");
    assert_eq!(vault.items().await.unwrap()[0].1, "entry");
    vault.remove("item").await.unwrap();
    assert_eq!(vault.get("item").await.unwrap_err().to_string(), "the vault has no item item");
}

#[tokio::test]
async fn only_the_owner_can_read_the_home() {
    let dir = TempDir::new().unwrap();
    let home = Home::open(Some(&dir.path().join("new"))).unwrap();
    home.records().notices.create(&mut notice("a")).await.unwrap();
    for name in ["", "records.db", "records.db-wal", "records.db-shm"] {
        assert_eq!(home.dir().join(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let dir = TempDir::new().unwrap();
    drop(open(&dir));
    sql(&dir, "PRAGMA user_version = 2");
    let error = format!("{:#}", Home::open(Some(dir.path())).err().unwrap());
    assert!(
        error.ends_with("records.db: it has format 2, and this blastgate reads only 1: upgrade blastgate"),
        "{error}"
    );
}
