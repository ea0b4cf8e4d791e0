//! What a handler gives: a head with a way to write the body, or a refusal.

use std::io::{self, Write};

use axum::http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, Response, StatusCode};
use bytes::Bytes;
use warcstore_format::Error;

pub(crate) type Outcome<T = Reply> = Result<T, Refusal>;
pub(crate) type Sink<'a> = &'a mut (dyn Write + Send);
type WriteBody = Box<dyn FnOnce(Sink<'_>) -> Outcome<()>>;

pub(crate) struct Reply {
    pub head: Response<()>,
    pub body: WriteBody,
}

impl Reply {
    /// Until a handler says otherwise, a browser may run and load nothing for a response.
    pub fn new(content_type: &str, body: impl FnOnce(Sink<'_>) -> Outcome<()> + 'static) -> Reply {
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
        Reply::text("text/plain", String::new()).status(StatusCode::FOUND).with("location", location)
    }

    pub fn status(mut self, status: StatusCode) -> Reply {
        *self.head.status_mut() = status;
        self
    }

    /// Sets a header, unless its name is none. Control characters in the value become spaces.
    pub fn with(mut self, name: &str, value: &str) -> Reply {
        if let (Ok(name), Ok(value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(value.replace(char::is_control, " ")))
        {
            self.head.headers_mut().insert(name, value);
        }
        self
    }

    pub fn without(mut self, name: &str) -> Reply {
        self.head.headers_mut().remove(name);
        self
    }

    /// The response with its whole body, for the small ones that cannot fail.
    pub fn into_response(self) -> Response<Bytes> {
        let mut body = Vec::new();
        let _ = (self.body)(&mut body);
        self.head.map(|()| body.into())
    }
}

/// Why a request gets no answer.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal { status, message: message.into() }
    }

    pub fn bad(message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::NOT_FOUND, message)
    }

    pub fn into_response(self) -> Response<Bytes> {
        let reply =
            Reply::text("application/json", format!("{}\n", serde_json::json!({"message": self.message})));
        let reply = match self.status {
            StatusCode::UNAUTHORIZED => reply.with("www-authenticate", "Basic realm=\"warcstore\""),
            StatusCode::METHOD_NOT_ALLOWED => reply.with("allow", "GET, HEAD"),
            StatusCode::SERVICE_UNAVAILABLE => reply.with("retry-after", "5"),
            _ => reply,
        };
        reply.status(self.status).into_response()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        match error {
            Error::InvalidArgument(message) => Refusal::bad(message),
            // cdx_toolkit would try a 5xx again without end, and takes a 400 for no results.
            Error::Interrupted => Refusal::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "the query passed the server's time limit; narrow it",
            ),
            Error::Io { source, .. } if source.kind() == io::ErrorKind::BrokenPipe => {
                Refusal::new(StatusCode::REQUEST_TIMEOUT, "the client left")
            }
            error => Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Refusal {
        Error::io("the response", error).into()
    }
}
