//! Taking calls back.

use blastgate::engine::undo::{Opened, Reverser, Selection, Successors, Undoer};

use super::*;

impl Site {
    /// Undoes entries, given oldest first, and holds the rehearsal to what then happens.
    #[track_caller]
    fn undo(&self, entries: &[Entry]) -> Vec<String> {
        let unseal =
            |sealed: &Option<Sealed>| self.runtime.block_on(self.records.vault.unseal(sealed.as_ref().unwrap()));
        let open = |entry: &Entry| Opened {
            entry: entry.clone(),
            payload: unseal(&entry.spec.payload).unwrap(),
            reverse: unseal(&entry.spec.reverse).unwrap(),
        };
        let (chain, before): (Vec<_>, _) = (entries.iter().rev().map(open).collect(), self.picture());
        let reverse =
            |rehearse| self.runtime.block_on(Filesystem::default().reverse(&chain, &Successors::default(), rehearse));
        let expected = reverse(true);
        assert_eq!(self.picture(), before);
        assert_eq!(reverse(false), expected);
        expected.iter().rev().map(|found| format!("{} {}", found.result.as_str(), found.detail).trim().into()).collect()
    }
}

#[test]
fn a_run_of_calls_is_undone_to_the_last_byte_mode_link_and_folder() {
    let site = Site::with(&["app/run.sh", "app/private/key", "notes"]);
    fs::create_dir(site.root.join("app/empty")).unwrap();
    site.put("app/image", [0, 0xff, 0xfe]);
    site.link("app/link", "../../outside/keep");
    site.chmod("app/run.sh", 0o755);
    site.chmod("app/private/key", 0o400);
    site.chmod("app/private", 0o710);
    let before = site.picture();
    let entries = [
        site.runs("fs_edit", json!({"path": "app/run.sh", "old": "run", "new": "walk"})),
        site.runs("fs_write", json!({"path": "app/new/deep/file", "content": "x"})),
        site.runs("fs_write", json!({"path": "app/new/deep/file", "content": "y"})),
        site.runs("fs_move", json!({"path": "app", "to": "moved/app"})),
        site.runs("fs_move", json!({"path": "notes", "to": "app"})),
        site.runs("fs_delete", json!({"path": "moved"})),
    ];
    assert_eq!(site.undo(&entries), ["undone"; 6]);
    assert_eq!(site.picture(), before);
    assert_eq!(site.undo(&entries[..1]), ["already undone"]);
}

#[test]
fn a_later_change_is_never_overwritten_and_holds_back_only_its_own_entries() {
    let site = Site::with(&["tmp/a", "tmp/b", "other"]);
    let entries = [
        site.runs("fs_write", json!({"path": "tmp/c", "content": "c"})),
        site.runs("fs_write", json!({"path": "other", "content": "x"})),
        site.runs("fs_write", json!({"path": "made/file", "content": "x"})),
        site.runs("fs_delete", json!({"pattern": "tmp/*"})),
    ];
    site.put("tmp/b", "a person's work");
    site.put("made/theirs", "a person's work");
    let results = site.undo(&entries);
    assert_has(&results[0], "conflict tmp/c has a later write that is not undone");
    assert_eq!(results[1..], ["undone", "undone", "conflict tmp/b has changed since; nothing was changed"]);
    assert_eq!([site.get("tmp/b"), site.get("made/theirs")], ["a person's work"; 2]);
    assert!(site.get("other") == "other" && !site.has("tmp/a") && !site.has("made/file"));

    // As after an undo that was cut off halfway.
    site.put("tmp/b", "tmp/b");
    assert_eq!(site.undo(&entries), ["undone", "already undone", "already undone", "undone"]);
    assert!(site.get("tmp/a") == "tmp/a" && !site.has("tmp/c"));
}

#[test]
fn what_is_too_large_to_keep_is_irreversible_but_can_still_be_moved() {
    let site = Site::with(&["dump"]);
    fs::File::create(site.root.join("dump")).unwrap().set_len((16 << 20) + 1).unwrap();
    let moved = site.runs("fs_move", json!({"path": "dump", "to": "old"}));
    assert_eq!(site.undo(&[moved]), ["undone"]);

    let parked = site.parks("fs_delete", json!({"path": "dump"}));
    assert_eq!(parked.spec.ruling.why(), "It cannot be undone.");
    ended(site.approve(&parked), Outcome::Executed, "ana");
    let undoer = Undoer { records: site.records.clone(), reversers: vec![Arc::new(Filesystem::default())] };
    let plan = site.runtime.block_on(undoer.plan(&Selection::Entries(vec![parked.name]))).unwrap();
    assert_eq!((plan.items[0].reversal.result, site.has("dump")), (UndoResult::Irreversible, false));
}
