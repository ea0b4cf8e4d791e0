//! Who may ask.

use std::net::{IpAddr, SocketAddr};

use axum::http::StatusCode;
use warcstore_format::digest::{Algorithm, Digest};
use warcstore_format::{Error, Result};

use crate::pass::Passes;
use crate::reply::Refusal;
use crate::request::Request;

pub(crate) struct Access {
    /// A web page can point its own name at 127.0.0.1, but cannot hide that name.
    checks_host: bool,
    /// Comparing hashes takes a time that says nothing about the token.
    token: Option<Digest>,
    /// Present if there is a token.
    pub passes: Option<Passes>,
}

impl Access {
    pub fn new(address: SocketAddr, token: Option<&str>, is_public: bool) -> Result<Access> {
        let is_loopback = address.ip().is_loopback();
        if token == Some("") {
            return Err(Error::InvalidArgument("the token is empty".to_owned()));
        } else if !is_loopback && token.is_none() && !is_public {
            return Err(Error::InvalidArgument(format!(
                "other machines can reach {address}: set a secret with --token, or allow anyone with --public"
            )));
        }
        let token = token.map(|token| Digest::of(Algorithm::Sha256, token.as_bytes()));
        let passes = token.is_some().then(Passes::new).transpose()?;
        Ok(Access { checks_host: is_loopback && !is_public, token, passes })
    }

    pub fn check(&self, request: &Request) -> Result<(), Refusal> {
        let host = request.host().ok_or_else(|| Refusal::bad("the request has no valid Host header"))?;
        let name = host.host().trim_matches(['[', ']']);
        let is_local =
            name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if self.checks_host && !is_local {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "this server answers only to localhost; behind a proxy, start it with --public",
            ));
        }
        let offered = || secret_of(request).map(|secret| Digest::of(Algorithm::Sha256, &secret));
        let has_pass = || {
            self.passes
                .zip(request.pass())
                .is_some_and(|(passes, pass)| passes.is_valid(pass, request.target()))
        };
        if self.token.is_some() && offered() != self.token && !has_pass() {
            return Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "give the server's token, as a bearer token or as a password",
            ));
        }
        Ok(())
    }
}

fn secret_of(request: &Request) -> Option<Vec<u8>> {
    let (scheme, value) = request.header("authorization")?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let pair = data_encoding::BASE64.decode(value.trim().as_bytes()).ok()?;
    Some(pair.splitn(2, |&byte| byte == b':').nth(1)?.into())
}
