//! What a reverse proxy says about a request, and when that is believed.

use std::net::IpAddr;

use axum::http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use warcstore_format::{Error, Result};

use crate::http::{HttpError, HttpResult};

pub(crate) struct Proxies {
    networks: Vec<IpNet>,
    user_header: Option<HeaderName>,
}

impl Proxies {
    pub fn new(networks: &[String], user_header: Option<&str>) -> Result<Proxies> {
        let network = |text: &str| {
            let mistake = format!("{text:?} is not an address or a network, such as 10.0.0.7 or 10.0.0.0/24");
            text.parse()
                .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
                .map_err(|_| Error::InvalidArgument(mistake))
        };
        let header = |name: &str| {
            name.parse().map_err(|_| Error::InvalidArgument(format!("{name:?} cannot name a header")))
        };
        let networks = networks.iter().flat_map(|list| list.split(',')).map(str::trim).map(network);
        Ok(Proxies {
            networks: networks.collect::<Result<_>>()?,
            user_header: user_header.map(header).transpose()?,
        })
    }

    fn trusts(&self, peer: IpAddr) -> bool {
        peer.is_loopback() || self.networks.iter().any(|network| network.contains(&peer))
    }

    pub fn names_users(&self) -> bool {
        self.user_header.is_some()
    }

    /// The user whom a trusted proxy has signed in.
    pub fn user<'a>(&self, peer: IpAddr, headers: &'a HeaderMap) -> HttpResult<Option<&'a str>> {
        let Some(name) = self.user_header.as_ref().filter(|_| self.trusts(peer)) else { return Ok(None) };
        match headers.get_all(name).iter().map(|value| str::from_utf8(value.as_bytes())).collect::<Vec<_>>()[..]
        {
            [] => Ok(None),
            [Ok(user)] => Ok(Some(user.trim())),
            // A proxy that adds to the client's own header would let the client choose.
            _ => Err(HttpError::bad(format!("the request must have one {name} header, in UTF-8"))),
        }
    }

    /// The reader's address. Only the last one that a proxy has added is its own word.
    pub fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let forwarded = headers.get_all("x-forwarded-for").iter().next_back().filter(|_| self.trusts(peer));
        forwarded.and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()).unwrap_or(peer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_listed_addresses_are_believed() {
        let proxies = Proxies::new(&["192.0.2.0/28, 2001:db8::1".to_owned()], Some("X-User")).unwrap();
        let pairs = [("x-user", "ada"), ("x-forwarded-for", "203.0.113.1, 203.0.113.2")];
        let headers =
            pairs.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        for (peer, is_trusted) in
            [("::1", true), ("192.0.2.9", true), ("2001:db8::1", true), ("192.0.2.16", false)]
        {
            let address = peer.parse().unwrap();
            assert_eq!(proxies.user(address, &headers).unwrap(), is_trusted.then_some("ada"));
            assert_eq!(
                proxies.client(address, &headers).to_string(),
                if is_trusted { "203.0.113.2" } else { peer }
            );
        }
    }
}
