//! `labelworth._core`: checks arrays, releases the GIL and converts errors. No algorithm lives here.

mod convert;
mod dawid_skene;
mod evsi;
mod exact;
mod gaussian;
mod run;
mod skill;
mod tagger;

use pyo3::prelude::*;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

const SUBMODULES: [(&str, Register); 6] = [
    ("dawid_skene", dawid_skene::register),
    ("evsi", evsi::register),
    ("exact", exact::register),
    ("gaussian", gaussian::register),
    ("skill", skill::register),
    ("tagger", tagger::register),
];

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    run::start();
    module.add_function(wrap_pyfunction!(run::provoke_panic, module)?)?;
    let py = module.py();
    let loaded = py.import("sys")?.getattr("modules")?;
    for (name, register) in SUBMODULES {
        let full_name = format!("labelworth._core.{name}");
        let submodule = PyModule::new(py, &full_name)?;
        register(&submodule)?;
        module.add(name, &submodule)?;
        // An extension is not a package, so `import labelworth._core.evsi` needs this entry.
        loaded.set_item(full_name, submodule)?;
    }
    Ok(())
}
