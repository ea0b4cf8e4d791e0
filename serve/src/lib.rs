//! The Wayback protocols and a web page over warcstore stores.
