//! What a module may ask of the host: memory, a way to abort, and built-ins.

use std::collections::BTreeMap;

use wasmtime::{AsContextMut, Caller, Extern, ExternType, Func, Memory, ResourceLimiter, Store, TypedFunc, format_err};

use super::builtins::{Builtin, Context, Fault, MAX_VALUE};
use super::term::Term;
use super::{EvalError, LoadError, MEMORY_LIMIT};
use crate::gate::text::inert;

/// OPA's function table has a few hundred entries and never grows.
const MAX_TABLE: usize = 1 << 16;

/// The host's side of one instance.
#[derive(Default)]
pub(super) struct Host {
    pub memory: Option<Memory>,
    /// Absent while the module's start function runs.
    pub values: Option<Values>,
    /// By the number that this module gave each.
    pub builtins: BTreeMap<u32, Builtin>,
    pub context: Context,
}

/// The guest's functions for moving values in and out of its heap.
#[derive(Clone)]
pub(super) struct Values {
    pub memory: Memory,
    pub malloc: TypedFunc<u32, u32>,
    pub parse: TypedFunc<(u32, u32), u32>,
    pub dump: TypedFunc<u32, u32>,
}

impl Values {
    /// Builds a value in the guest from Rego's literal syntax, of which JSON is a subset.
    pub fn put(&self, mut store: impl AsContextMut, text: &[u8]) -> wasmtime::Result<u32> {
        let length = u32::try_from(text.len())?;
        let address = self.malloc.call(&mut store, length)?;
        self.memory.write(&mut store, address as usize, text)?;
        match self.parse.call(&mut store, (address, length))? {
            0 => Err(format_err!("the module cannot parse a value that it was given")),
            value => Ok(value),
        }
    }

    /// Prints a value of the guest's in the same syntax.
    pub fn text<'a>(&self, store: &'a mut impl AsContextMut, value: u32) -> wasmtime::Result<&'a [u8]> {
        let address = self.dump.call(&mut *store, value)?;
        c_string(self.memory.data(store.as_context()), address)
    }
}

/// The bytes from `address` up to the next NUL.
pub(super) fn c_string(memory: &[u8], address: u32) -> wasmtime::Result<&[u8]> {
    memory
        .get(address as usize..)
        .and_then(|rest| rest.get(..memchr::memchr(0, rest)?))
        .ok_or_else(|| format_err!("the module returned a string outside its memory"))
}

/// Makes each of the module's imports, in its order.
pub(super) fn resolve(store: &mut Store<Host>, code: &wasmtime::Module) -> Result<Vec<Extern>, LoadError> {
    type Guest<'a> = Caller<'a, Host>;
    let mut imports = Vec::new();
    for import in code.imports() {
        let store = &mut *store;
        // A built-in's second argument is a context that the ABI reserves and never sets.
        let function = match (import.module(), import.name(), import.ty()) {
            ("env", "memory", ExternType::Memory(ty)) if store.data().memory.is_none() => {
                let memory = Memory::new(&mut *store, ty)?;
                store.data_mut().memory = Some(memory);
                imports.push(memory.into());
                continue;
            }
            ("env", "opa_abort", _) => Func::wrap(store, abort),
            ("env", "opa_println", _) => Func::wrap(store, |_: u32| {}),
            ("env", "opa_builtin0", _) => Func::wrap(store, |g: Guest, id, _: u32| call(g, id, &[])),
            ("env", "opa_builtin1", _) => Func::wrap(store, |g: Guest, id, _: u32, a| call(g, id, &[a])),
            ("env", "opa_builtin2", _) => Func::wrap(store, |g: Guest, id, _: u32, a, b| call(g, id, &[a, b])),
            ("env", "opa_builtin3", _) => Func::wrap(store, |g: Guest, id, _: u32, a, b, c| call(g, id, &[a, b, c])),
            ("env", "opa_builtin4", _) => {
                Func::wrap(store, |g: Guest, id, _: u32, a, b, c, d| call(g, id, &[a, b, c, d]))
            }
            (module, name, _) => return Err(LoadError::Abi(inert(&format!("it imports {module}.{name}"), 200).into())),
        };
        imports.push(function.into());
    }
    Ok(imports)
}

fn abort(guest: Caller<'_, Host>, message: u32) -> wasmtime::Result<()> {
    let memory = guest.data().memory.map(|memory| memory.data(&guest)).unwrap_or_default();
    let message = String::from_utf8_lossy(c_string(memory, message)?);
    // The message ends up in records, which have to stay small.
    Err(EvalError::Failed(message.chars().take(300).collect()).into())
}

fn call(mut guest: Caller<'_, Host>, id: u32, arguments: &[u32]) -> wasmtime::Result<u32> {
    let host = guest.data();
    let (Some(values), Some(&builtin)) = (host.values.clone(), host.builtins.get(&id)) else {
        return Err(format_err!("the module called a built-in that it did not declare"));
    };
    let stop = |why: &str| EvalError::Failed(format!("{}: {why}", builtin.name));
    let too_large = || stop(&format!("a value is larger than {} MiB", MAX_VALUE >> 20));
    let mut terms = Vec::with_capacity(arguments.len());
    for &argument in arguments {
        let text = values.text(&mut guest, argument)?;
        if text.len() > MAX_VALUE {
            return Err(too_large().into());
        }
        terms.push(Term::parse(text).ok_or_else(|| stop("an argument is nested too deeply or is not UTF-8"))?);
    }
    match (builtin.run)(&mut guest.data_mut().context, &terms) {
        Ok(result) => values.put(&mut guest, result.literal().as_bytes()),
        // A null pointer is how the ABI says "undefined".
        Err(Fault::Undefined) => Ok(0),
        Err(Fault::TooLarge) => Err(too_large().into()),
        Err(Fault::Unsupported(what)) => Err(stop(&format!("{what} is not supported")).into()),
    }
}

impl ResourceLimiter for Host {
    fn memory_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        // Trap rather than refuse, so that the cause is not lost in the guest's allocator.
        if desired > MEMORY_LIMIT {
            return Err(EvalError::Memory.into());
        }
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= MAX_TABLE)
    }

    fn memories(&self) -> usize {
        1
    }

    fn tables(&self) -> usize {
        1
    }
}
