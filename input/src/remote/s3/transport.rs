//! Lets the AWS library use our HTTP client. Its own would need aws-lc, and would not know the CA bundle.

use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::body::SdkBody;

use crate::remote::retry::PATIENCE;

pub(super) fn over(client: reqwest::Client) -> SharedHttpClient {
    http_client_fn(move |settings, _| {
        // The AWS library allows EC2's metadata service only a second, since most computers have no such service.
        let patience = settings.read_timeout().unwrap_or(PATIENCE);
        SharedHttpConnector::new(Connector { client: client.clone(), patience })
    })
}

#[derive(Clone, Debug)]
struct Connector {
    client: reqwest::Client,
    patience: Duration,
}

impl Connector {
    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request = request.map(|body| body.bytes().unwrap_or_default().to_vec());
        let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
        let mut request = reqwest::Request::try_from(request).map_err(unreached)?;
        *request.timeout_mut() = Some(self.patience);
        let answer = self.client.execute(request).await.map_err(unreached)?;
        let status = answer.status();
        let headers = Headers::try_from(answer.headers().clone());
        let mut response =
            HttpResponse::new(status.into(), SdkBody::from(answer.bytes().await.map_err(unreached)?));
        *response.headers_mut() = headers.map_err(|error| ConnectorError::other(error.into(), None))?;
        Ok(response)
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

fn unreached(error: reqwest::Error) -> ConnectorError {
    let kind = if error.is_timeout() { ConnectorError::timeout } else { ConnectorError::io };
    kind(error.without_url().into())
}
