//! Values and errors, between Rust and Python.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyStopIteration, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use warcstore::{Error, FieldType, Value};

/// Makes an instance of an exception or warning class of `warcstore.errors`.
pub fn of_class<'py>(py: Python<'py>, class: &str, message: String) -> PyResult<Bound<'py, PyAny>> {
    py.import("warcstore.errors")?.call_method1(class, (message,))
}

/// The exception for an error, with the message that the command line gives.
pub fn raised(error: Error) -> PyErr {
    let (class, message) = match error {
        Error::Custom(inner) if inner.is::<PyErr>() => {
            return inner.downcast().map_or_else(|_| PyKeyboardInterrupt::new_err(()), |own| *own);
        }
        Error::Interrupted => return PyKeyboardInterrupt::new_err(()),
        Error::InvalidArgument(_) => ("InvalidArgument", error.to_string()),
        Error::NotFound(_) => ("NotFound", error.to_string()),
        Error::AlreadyExists(_) => ("AlreadyExists", error.to_string()),
        Error::Damaged(_) => ("Damaged", error.to_string()),
        Error::Locked(_) => ("Locked", error.to_string()),
        _ => ("Error", error.to_string()),
    };
    raised_as(class, message)
}

/// An exception of a class of `warcstore.errors`.
pub fn raised_as(class: &str, message: String) -> PyErr {
    Python::attach(|py| of_class(py, class, message).map_or_else(|failure| failure, PyErr::from_value))
}

fn invalid(message: String) -> PyErr {
    raised(Error::InvalidArgument(message))
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Number(number) if let Some(whole) = number.as_i128() => whole.into_bound_py_any(py),
        Value::Number(number) => number.as_f64().into_bound_py_any(py),
        Value::String(text) => text.into_bound_py_any(py),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| to_python(py, item)).collect::<PyResult<_>>()?;
            PyList::new(py, items)?.into_bound_py_any(py)
        }
        Value::Object(members) => {
            let dictionary = PyDict::new(py);
            members.iter().try_for_each(|(name, value)| dictionary.set_item(name, to_python(py, value)?))?;
            Ok(dictionary.into_any())
        }
    }
}

/// A value of a column: a time as a datetime, and bytes as bytes.
pub fn typed<'py>(py: Python<'py>, value: &Value, field_type: FieldType) -> PyResult<Bound<'py, PyAny>> {
    match (value.as_str(), field_type) {
        (Some(time), FieldType::Time) => datetime(py, &time.replace('Z', "+00:00")),
        (Some(base64), FieldType::Bytes) => {
            let bytes = data_encoding::BASE64.decode(base64.as_bytes()).unwrap_or_default();
            Ok(PyBytes::new(py, &bytes).into_any())
        }
        _ => to_python(py, value),
    }
}

pub fn datetime<'py>(py: Python<'py>, iso: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("datetime")?.getattr("datetime")?.call_method1("fromisoformat", (iso,))
}

/// Marks an exception from the user's function, so that it is never taken for one of ours.
///
/// It also wraps a StopIteration from the user's function in a RuntimeError, or it would quietly end the loop over a result.
pub fn contained(py: Python<'_>, exception: PyErr) -> PyErr {
    if !exception.is_instance_of::<PyStopIteration>(py) {
        drop(exception.value(py).setattr("_warcstore_passes", true));
        return exception;
    }
    let error = PyRuntimeError::new_err("a function raised StopIteration");
    error.set_cause(py, Some(exception));
    error
}

/// Converts the result of a user's function, and rejects a value that would not come back to Python unchanged.
pub fn field_value(value: &Bound<'_, PyAny>, field_type: FieldType) -> PyResult<Value> {
    let is_too_large = value.is_instance_of::<PyInt>() && value.extract::<i64>().is_err();
    let is_infinite = value.cast::<PyFloat>().is_ok_and(|number| number.value().is_infinite());
    if is_too_large || is_infinite {
        return Err(invalid(format!("a field cannot hold {value}")));
    }
    if !value.is_none() && value.is_instance_of::<PyBytes>() != (field_type == FieldType::Bytes) {
        return Err(invalid("a field gives bytes if, and only if, its type is bytes".to_owned()));
    }
    from_python(value)
}

fn from_python(value: &Bound<'_, PyAny>) -> PyResult<Value> {
    Ok(if value.is_none() {
        Value::Null
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_string_lossy().into()
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        data_encoding::BASE64.encode(bytes.as_bytes()).into()
    } else if value.is_instance_of::<PyBool>() || value.get_type().name()? == "bool" {
        value.is_truthy()?.into()
    } else if let Ok(whole) = value.extract::<i64>() {
        whole.into()
    } else if let Ok(number) = value.extract::<f64>() {
        number.into()
    } else {
        // Python's own encoder says what cannot be a value, and notices a list that holds itself.
        let json = value.py().import("json")?.call_method1("dumps", (value,)).map_err(|exception| {
            let class = if exception.is_instance_of::<PyTypeError>(value.py()) {
                "WrongType"
            } else {
                "InvalidArgument"
            };
            raised_as(class, format!("a field's value cannot be used: {}", exception.value(value.py())))
        })?;
        let json: String = json.extract()?;
        serde_json::from_str(&json)
            .map_err(|error| invalid(format!("a field's value cannot be used: {error}")))?
    })
}
