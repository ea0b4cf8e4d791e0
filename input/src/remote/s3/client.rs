//! Signed requests to S3, and what its refusals mean.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response};
use serde::Deserialize;
use tokio::sync::Mutex;
use warcstore_format::digest::{Algorithm, Hasher};

use super::credentials::Source;
use super::settings::{Settings, is_region};
use super::{Object, is_dots};
use crate::remote::http;
use crate::remote::retry::{Failure, is_error_name};

/// Percent-encodes exactly as AWS Signature Version 4 requires, since the signature covers the encoded text.
pub(super) fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) struct Client {
    variables: Vec<(OsString, OsString)>,
    settings: Settings,
    credentials: Source,
}

impl Client {
    /// The shared client. It is rebuilt when an `AWS_` environment variable changes, as happens in notebooks.
    pub async fn current() -> Result<Arc<Client>, Failure> {
        static KEPT: Mutex<Option<Arc<Client>>> = Mutex::const_new(None);
        let variables: Vec<_> =
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")).collect();
        let mut kept = KEPT.lock().await;
        if let Some(client) = kept.as_ref().filter(|client| client.variables == variables) {
            return Ok(Arc::clone(client));
        }
        let settings = Settings::load().await?;
        let credentials = Source::new(&settings).await?;
        Ok(Arc::clone(kept.insert(Arc::new(Client { variables, settings, credentials }))))
    }

    /// One request for a key, or for the bucket if the key is empty. The query is encoded already.
    pub async fn ask(
        &self,
        method: Method,
        bucket: &str,
        key: &str,
        query: &str,
        range: Option<Range<u64>>,
    ) -> Result<Response, Failure> {
        let request = self.request(&self.settings.http, method, bucket, key, query, &[]).await?;
        let is_for_range = range.is_some();
        self.checked(http::send(request, range).await?, is_for_range).await
    }

    /// One request that changes an object. The answer may have any status.
    pub async fn change(
        &self,
        method: Method,
        object: &Object,
        query: &str,
        body: &[u8],
        only_if_absent: bool,
    ) -> Result<Response, Failure> {
        let mut request =
            self.request(self.settings.uploader()?, method, &object.bucket, &object.key, query, body).await?;
        if only_if_absent {
            request = request.header("if-none-match", "*");
        }
        http::send(request.header("content-length", body.len()).body(body.to_vec()), None).await
    }

    /// The answer, unless it is a refusal.
    pub async fn checked(&self, response: Response, is_for_range: bool) -> Result<Response, Failure> {
        match http::failure(&response, is_for_range) {
            None => Ok(response),
            Some(plain) => Err(self.explained(plain, response).await),
        }
    }

    /// A request that is signed for this body.
    async fn request(
        &self,
        http: &reqwest::Client,
        method: Method,
        bucket: &str,
        key: &str,
        query: &str,
        body: &[u8],
    ) -> Result<RequestBuilder, Failure> {
        if is_dots(key) {
            return Err(Failure::lasting("a key that is just . or .. cannot be put in a URL"));
        }
        let bucket = self.settings.bucket_url(bucket);
        let url = |path: &str| {
            if path.is_empty() { format!("{bucket}{query}") } else { format!("{bucket}/{path}{query}") }
        };
        let signed = url(&encoded(key).replace("%2F", "/"));
        // URL parsing drops the segments `.` and `..`, unless the slashes around them are encoded too.
        let sent = if key.split('/').any(is_dots) { url(&encoded(key)) } else { signed.clone() };
        let mut headers = Vec::new();
        if self.settings.requester_pays {
            headers.push(("x-amz-request-payer", "requester".to_owned()));
        }
        if let Some(credentials) = self.credentials.get().await? {
            let signature = self.signature(&method, &signed, &headers, body, credentials);
            let unsignable = || Failure::lasting("the request cannot be signed with these AWS settings");
            headers.extend(signature.ok_or_else(unsignable)?);
        }
        let request = http.request(method, sent);
        Ok(headers.into_iter().fold(request, |request, (name, value)| request.header(name, value)))
    }

    /// The headers that sign a request.
    fn signature(
        &self,
        method: &Method,
        url: &str,
        headers: &[(&str, String)],
        body: &[u8],
        credentials: Credentials,
    ) -> Option<Vec<(&'static str, String)>> {
        let mut settings = SigningSettings::default();
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let identity = credentials.into();
        let parameters =
            SigningParams::builder().identity(&identity).region(&self.settings.region).name("s3");
        let parameters = parameters.time(SystemTime::now()).settings(settings).build().ok()?.into();
        let headers = headers.iter().map(|(name, value)| (*name, value.as_str()));
        let mut hasher = Hasher::new(Algorithm::Sha256);
        hasher.update(body);
        let request = SignableRequest::new(
            method.as_str(),
            url,
            headers,
            SignableBody::Precomputed(hasher.finish_hex()),
        )
        .ok()?;
        let (headers, _) = sign(request, &parameters).ok()?.into_parts().0.into_parts();
        Some(headers.iter().map(|header| (header.name(), header.value().to_owned())).collect())
    }

    /// Turns an error into advice. Its body can repeat the access key and token, so only single words are quoted.
    async fn explained(&self, plain: Failure, response: Response) -> Failure {
        let status = response.status().as_u16();
        let delay = http::asked_delay(&response);
        let region = http::header(&response, "x-amz-bucket-region").map(str::to_owned);
        let refusal: Refusal =
            quick_xml::de::from_str(&http::explanation(response).await).unwrap_or_default();
        let region =
            region.or(refusal.region).filter(|region| is_region(region) && *region != self.settings.region);
        let code = refusal.code.filter(|code| is_error_name(code));
        let failure = match (status, code.as_deref(), region) {
            (_, Some("InvalidObjectState"), _) => {
                let class =
                    refusal.access_tier.or(refusal.storage_class).filter(|class| is_error_name(class));
                let class = class.as_deref().unwrap_or("Glacier");
                return Failure::Lasting(format!(
                    "it is in cold storage ({class}); restore it first, with `aws s3api restore-object`"
                ));
            }
            (301 | 400, _, Some(region)) => {
                return Failure::Lasting(format!("the bucket is in another region; set AWS_REGION={region}"));
            }
            (301, ..) => return Failure::lasting("the bucket is in another region; set AWS_REGION"),
            (_, Some("RequestTimeTooSkewed"), _) => {
                Failure::lasting("this computer's clock is too far from the server's")
            }
            (_, Some("RequestTimeout"), _) => Failure::Passing("the request timed out".to_owned(), delay),
            (401 | 403, ..) | (_, Some("ExpiredToken" | "InvalidToken"), _) => {
                let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
                return Failure::Lasting(format!("access was refused{code}; check the AWS credentials"));
            }
            _ => plain,
        };
        code.iter().fold(failure, |failure, code| failure.with_name(code))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refusal {
    code: Option<String>,
    region: Option<String>,
    storage_class: Option<String>,
    access_tier: Option<String>,
}
