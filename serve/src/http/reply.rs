//! What a handler returns: a response head with a function that writes the body, or an error.

use std::io::{self, Write};

use axum::http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, Response, StatusCode};
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use warcstore_format::Error;

pub(crate) type HttpResult<T = Reply> = Result<T, HttpError>;
pub(crate) type Sink<'a> = &'a mut (dyn Write + Send);
type WriteBody = Box<dyn FnOnce(Sink<'_>) -> HttpResult<()>>;

pub(crate) struct Reply {
    pub head: Response<()>,
    pub body: WriteBody,
}

impl Reply {
    /// The default content security policy lets a browser run and load nothing. A handler can replace it.
    pub fn new(content_type: &str, body: impl FnOnce(Sink<'_>) -> HttpResult<()> + 'static) -> Reply {
        let mut head = Response::new(());
        head.headers_mut().extend([
            (CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'; sandbox")),
            (X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        ]);
        Reply { head, body: Box::new(body) }.with("content-type", content_type)
    }

    pub fn text(content_type: &str, text: String) -> Reply {
        Reply::new(content_type, move |output| Ok(output.write_all(text.as_bytes())?))
    }

    pub fn redirect(location: &str) -> Reply {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b' ');
        let location = utf8_percent_encode(location, ESCAPED).to_string();
        Reply::text("text/plain", String::new()).status(StatusCode::FOUND).with("location", &location)
    }

    pub fn status(mut self, status: StatusCode) -> Reply {
        *self.head.status_mut() = status;
        self
    }

    /// Sets a header, or does nothing if the name is not valid. Control characters in the value become spaces.
    pub fn with(mut self, name: &str, value: &str) -> Reply {
        let value = HeaderValue::try_from(value.replace(char::is_control, " "));
        if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value) {
            self.head.headers_mut().insert(name, value);
        }
        self
    }

    pub fn without(mut self, name: &str) -> Reply {
        self.head.headers_mut().remove(name);
        self
    }
}

/// Writes the whole body at once, so it is only for small replies that cannot fail. A worker streams the others.
impl IntoResponse for Reply {
    fn into_response(self) -> axum::response::Response {
        let mut body = Vec::new();
        let _ = (self.body)(&mut body);
        self.head.map(|()| body.into())
    }
}

/// The status and message with which a request fails.
#[derive(Clone, Debug)]
pub(crate) struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> HttpError {
        HttpError { status, message: message.into() }
    }

    pub fn bad(message: impl Into<String>) -> HttpError {
        HttpError::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> HttpError {
        HttpError::new(StatusCode::NOT_FOUND, message)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> axum::response::Response {
        let body = format!("{}\n", serde_json::json!({"message": self.message}));
        let reply = Reply::text("application/json", body);
        let reply = match self.status {
            StatusCode::UNAUTHORIZED => reply.with("www-authenticate", "Basic realm=\"warcstore\""),
            StatusCode::METHOD_NOT_ALLOWED => reply.with("allow", "GET, HEAD"),
            StatusCode::SERVICE_UNAVAILABLE => reply.with("retry-after", "5"),
            _ => reply,
        };
        let mut response = reply.status(self.status).into_response();
        // By this, it is later made into a page if the client is a browser.
        response.extensions_mut().insert(self);
        response
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> HttpError {
        match error {
            Error::InvalidArgument(message) => HttpError::bad(message),
            Error::Blocked(_) => HttpError::new(StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS, error.to_string()),
            // The status is 422 because cdx_toolkit retries a 5xx for ever, and takes a 400 to mean no results.
            Error::Interrupted => HttpError::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "the query passed the server's time limit; narrow it",
            ),
            Error::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe => {
                HttpError::new(StatusCode::REQUEST_TIMEOUT, "the client left")
            }
            error => HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}

impl From<io::Error> for HttpError {
    fn from(error: io::Error) -> HttpError {
        Error::io("the response", error).into()
    }
}
