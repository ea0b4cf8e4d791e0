//! Python bindings for warcstore.
