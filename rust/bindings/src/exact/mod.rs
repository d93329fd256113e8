//! `labelworth._core.exact`.

mod history;
mod labelling;
mod limits;
mod metrics;
mod priced;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<history::History>()?;
    module.add_class::<labelling::Posterior>()?;
    module.add_class::<labelling::Problem>()?;
    module.add_class::<metrics::Belief>()?;
    module.add_class::<metrics::Model>()?;
    module.add_class::<priced::Priced>()
}
