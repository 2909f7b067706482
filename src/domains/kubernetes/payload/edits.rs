//! Reads and makes edits in an object. Thousands of them in one list cost no more than passing over it once.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::{Edit, Step, contains};

type ByKey<'a> = HashMap<&'a Value, &'a Value>;

/// Tells what an object has in the places of edits.
pub struct Finder<'a> {
    object: &'a Value,
    /// For each list met so far, by its address, and each key: the first item with each value.
    lists: RefCell<HashMap<(usize, String), ByKey<'a>>>,
}

impl<'a> Finder<'a> {
    pub fn new(object: &'a Value) -> Self {
        Self { object, lists: RefCell::default() }
    }

    pub fn current(&self, edit: &Edit) -> &'a Value {
        let found = edit.path.iter().try_fold(self.object, |value, step| match step {
            Step::Field(name) => value.get(name),
            Step::Item { key, value: wanted, .. } => {
                let (items, mut lists) = (value.as_array()?, self.lists.borrow_mut());
                let by_key = || items.iter().rev().map(|item| (&item[key], item)).collect();
                lists.entry((std::ptr::from_ref(value).addr(), key.clone())).or_insert_with(by_key).get(wanted).copied()
            }
        });
        found.unwrap_or(&Value::Null)
    }

    pub fn has_landed(&self, edit: &Edit) -> bool {
        let current = self.current(edit);
        contains(current, &edit.to) && *current != edit.from
    }
}

/// Finds items in a list that is being edited.
struct Cursor<'e> {
    key: &'e str,
    /// Every value that the key has had in this list.
    seen: HashSet<Value>,
    unique: bool,
    last: usize,
}

impl<'e> Cursor<'e> {
    fn new(items: &[Value], key: &'e str) -> Self {
        let seen: HashSet<_> = items.iter().map(|item| item[key].clone()).collect();
        Self { key, unique: seen.len() == items.len(), seen, last: 0 }
    }

    /// Edits come in the list's order or its reverse, so the next item is looked for outwards from the last.
    fn find(&mut self, items: &[Value], value: &Value) -> Option<usize> {
        self.seen.get(value)?;
        let from = if self.unique { self.last.min(items.len()) } else { 0 };
        let mut outwards = (0..items.len()).flat_map(|away| [Some(from + away), from.checked_sub(away + 1)]).flatten();
        self.last = outwards.find(|at| items.get(*at).is_some_and(|item| item[self.key] == *value))?;
        Some(self.last)
    }
}

/// Sets or, for null, removes. The paths of `edits` have led to `parent` in `depth` steps.
fn make<'e>(parent: &mut Value, edits: &'e [Edit], depth: usize) -> Result<(), &'e Edit> {
    let goes_on = |edit: &Edit| edit.path.len() > depth + 1;
    let mut cursor: Option<Cursor<'e>> = None;
    for run in edits.chunk_by(|a, b| goes_on(a) && goes_on(b) && a.path[depth] == b.path[depth]) {
        let edit = &run[0];
        match edit.path.get(depth).ok_or(edit)? {
            Step::Field(name) => {
                if parent.is_null() {
                    *parent = Map::new().into();
                }
                let fields = parent.as_object_mut().ok_or(edit)?;
                match (goes_on(edit), edit.to.is_null()) {
                    (true, _) => make(fields.entry(name).or_insert(Value::Null), run, depth + 1)?,
                    (false, true) => drop(fields.remove(name)),
                    (false, false) => drop(fields.insert(name.clone(), edit.to.clone())),
                }
            }
            Step::Item { key, value, position } => {
                if parent.is_null() {
                    *parent = Value::Array(vec![]);
                }
                let items = parent.as_array_mut().ok_or(edit)?;
                cursor.take_if(|cursor| cursor.key != key);
                let cursor = cursor.get_or_insert_with(|| Cursor::new(items, key));
                let (found, place) = (cursor.find(items, value), items.len().min(*position));
                match (found, goes_on(edit), edit.to.is_null()) {
                    (_, true, _) => make(&mut items[found.ok_or(edit)?], run, depth + 1)?,
                    (Some(at), false, true) => drop(items.remove(at)),
                    (Some(at), false, false) => items[at] = edit.to.clone(),
                    (None, false, true) => {}
                    (None, false, false) => items.insert(place, edit.to.clone()),
                }
                cursor.seen.extend(items.get(found.unwrap_or(place)).map(|item| item[key].clone()));
            }
        }
    }
    Ok(())
}

/// Makes `edits` in `object`, and returns the merge patch that does the same to this version of it.
/// Fails with the edit whose place has gone.
pub fn apply<'e>(object: &mut Value, edits: &'e [Edit]) -> Result<Value, &'e Edit> {
    make(object, edits, 0)?;
    let mut patch = serde_json::json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}});
    let mut copied = HashSet::default();
    for edit in edits {
        // A merge patch can only replace a list whole.
        let fields: Vec<_> =
            edit.path.iter().map_while(|step| if let Step::Field(name) = step { Some(name) } else { None }).collect();
        if copied.insert(fields.clone()) {
            *fields.iter().fold(&mut patch, |parent, name| &mut parent[name]) =
                fields.iter().fold(&*object, |parent, name| &parent[name]).clone();
        }
    }
    Ok(patch)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edit(name: usize, position: usize, to: Value) -> Edit {
        let item = Step::Item { key: "name".into(), value: name.into(), position };
        Edit { path: vec![Step::Field("env".into()), item], from: Value::Null, to }
    }

    #[test]
    fn a_long_list_is_thinned_changed_and_extended() {
        const LONG: usize = 20_000;
        let item = |name: usize, value: u8| json!({"name": name, "value": value});
        let mut object = json!({"env": (0..LONG).map(|n| item(n, 0)).collect::<Value>()});
        let kept = || (0..2 * LONG).filter(|n| n % 2 == 0);
        let removals = (0..LONG).rev().filter(|n| n % 2 == 1).map(|n| edit(n, n, Value::Null));
        let edits: Vec<_> = removals.chain(kept().map(|n| edit(n, n / 2, item(n, 1)))).collect();
        apply(&mut object, &edits).unwrap();
        assert_eq!(object["env"], kept().map(|n| item(n, 1)).collect::<Value>());
        let finder = Finder::new(&object);
        assert!(edits.iter().all(|edit| *finder.current(edit) == edit.to));
    }

    #[test]
    fn of_two_items_with_one_key_the_first_is_read_and_changed() {
        let mut object = json!({"env": [{"name": 1, "value": "a"}, {"name": 2}, {"name": 1, "value": "b"}]});
        let edits = [edit(2, 1, json!({"name": 2})), edit(1, 0, Value::Null)];
        assert_eq!(Finder::new(&object).current(&edits[1])["value"], "a");
        apply(&mut object, &edits).unwrap();
        assert_eq!(object["env"], json!([{"name": 2}, {"name": 1, "value": "b"}]));
    }
}
