//! How the core is run: without the GIL, on threads that exist, and with a panic as an error.

use std::panic::{self, AssertUnwindSafe};
use std::process;
use std::sync::{Mutex, OnceLock, PoisonError};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pyo3::import_exception!(labelworth.errors, ModelError);

/// The process that loaded the module, and so the only one in which rayon's global pool works.
static LOADED_BY: OnceLock<u32> = OnceLock::new();
/// A forked process and its own pool. It is locked only under the GIL, so never during a fork.
static FORKED: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

/// Called once, as the module loads.
pub fn start() {
    LOADED_BY.get_or_init(process::id);
    // The default hook prints, which would corrupt the terminal UI. The error holds the message.
    panic::set_hook(Box::new(|_| {}));
}

/// A fork copies a pool but not its threads, so work given to that pool would wait for ever.
fn pool_after_fork(_: Python<'_>) -> PyResult<Option<&'static ThreadPool>> {
    let process = process::id();
    if LOADED_BY.get() == Some(&process) {
        return Ok(None);
    }
    let mut forked = FORKED.lock().unwrap_or_else(PoisonError::into_inner);
    if forked.is_none_or(|(owner, _)| owner != process) {
        let pool = ThreadPoolBuilder::new()
            .build()
            .map_err(|error| ModelError::new_err(format!("cannot start threads: {error}")))?;
        // Leaked, since dropping it in a later fork would wait on threads that are not there.
        *forked = Some((process, Box::leak(Box::new(pool))));
    }
    Ok(forked.map(|(_, pool)| pool))
}

/// Runs `work` without the GIL, where it may use rayon.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    match pool_after_fork(py)? {
        Some(pool) => on_this_thread(py, || pool.install(work)),
        None => on_this_thread(py, work),
    }
}

/// Runs `work` without the GIL on the calling thread, which may be the one that sees signals.
/// It must not give jobs to rayon.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn on_this_thread<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| caught(work))
}

/// Runs `work`, and turns a panic into a `ModelError`. PyO3's own `PanicException` is no
/// `Exception`, so it would pass every handler that lets labelling go on without a model.
pub fn caught<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text
            .or(payload.downcast_ref().copied())
            .unwrap_or("a panic");
        ModelError::new_err(format!("a bug in labelworth's Rust core: {message}"))
    })
}

/// Panics on one of rayon's threads, so that tests can follow a panic to the user.
#[pyfunction]
pub fn provoke_panic(py: Python<'_>, message: &str) -> PyResult<()> {
    detached(py, || {
        rayon::scope(|jobs| jobs.spawn(|_| panic!("{message}")))
    })
}
