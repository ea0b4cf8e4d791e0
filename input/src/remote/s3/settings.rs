//! Where S3 is and how to reach it, from the variables and the profile that AWS tools read.

use std::sync::OnceLock;
use std::time::Duration;

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::EnvConfigValue;
use aws_types::os_shim_internal::{Env, Fs};
use reqwest::Certificate;
use url::Url;

use crate::remote::http;
use crate::remote::retry::{Failure, PATIENCE, cause_of};

/// The wait for an answer includes the time that a part takes to send.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(900);

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(super) fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["true", "yes", "on", "1"].contains(&&*value.to_ascii_lowercase()))
}

/// A region becomes part of a host name, so only a host name's characters are allowed.
pub(super) fn is_region(name: &str) -> bool {
    (1..64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

pub(super) struct Settings {
    pub profiles: ProfileSet,
    pub region: String,
    pub requester_pays: bool,
    pub http: reqwest::Client,
    uploader: OnceLock<Result<reqwest::Client, Failure>>,
    trusted: Option<Vec<Certificate>>,
    endpoint: Option<Url>,
    has_bucket_in_host: bool,
}

impl Settings {
    pub async fn load() -> Result<Settings, Failure> {
        let profiles = profiles().await?;
        let of_profile = |key| profiles.get(key).filter(|value| !value.is_empty()).map(str::to_owned);
        let region = variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION")).or(of_profile("region"));
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());
        if !is_region(&region) {
            return Err(Failure::lasting("the setting AWS_REGION has characters that it cannot hold"));
        }
        let bundle = variable("AWS_CA_BUNDLE").or(of_profile("ca_bundle"));
        let trusted = bundle.as_deref().map(certificates).transpose()?;
        Ok(Settings {
            region,
            requester_pays: is_on("AWS_REQUEST_PAYER")
                || variable("AWS_REQUEST_PAYER").as_deref() == Some("requester"),
            http: client(trusted.clone(), PATIENCE)?,
            uploader: OnceLock::new(),
            trusted,
            endpoint: endpoint(&profiles)?,
            has_bucket_in_host: is_on("AWS_VIRTUAL_HOSTED_STYLE_REQUEST"),
            profiles,
        })
    }

    /// The client for requests with a body.
    pub fn uploader(&self) -> Result<&reqwest::Client, Failure> {
        self.uploader
            .get_or_init(|| client(self.trusted.clone(), UPLOAD_PATIENCE))
            .as_ref()
            .map_err(Failure::clone)
    }

    /// A bucket's URL, with no slash at its end.
    pub fn bucket_url(&self, bucket: &str) -> String {
        let region = &self.region;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        match (self.endpoint.as_ref().map(|url| url.as_str().trim_end_matches('/')), self.has_bucket_in_host)
        {
            (Some(endpoint), true) => endpoint.to_owned(),
            (Some(endpoint), false) => format!("{endpoint}/{bucket}"),
            (None, true) => format!("https://{bucket}.s3.{region}.{domain}"),
            (None, false) => format!("https://s3.{region}.{domain}/{bucket}"),
        }
    }
}

fn client(trusted: Option<Vec<Certificate>>, patience: Duration) -> Result<reqwest::Client, Failure> {
    let mut builder = http::client_builder().read_timeout(patience);
    if let Some(certificates) = trusted {
        builder = builder.tls_certs_only(certificates);
    }
    Ok(builder.build()?)
}

/// Fails on a broken file or a missing profile. The AWS library would ignore both, and use some other identity.
async fn profiles() -> Result<ProfileSet, Failure> {
    let chosen = variable("AWS_PROFILE");
    let name = chosen.clone().unwrap_or_else(|| "default".to_owned());
    let profiles =
        aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), Some(name.into())).await;
    let profiles = profiles.map_err(|error| {
        // The first line names the file and the line, and the rest may quote a key.
        let cause = cause_of(&error);
        let location = cause.lines().next().unwrap_or_default().trim_end_matches(':');
        Failure::Lasting(format!("the AWS settings cannot be read: {location}"))
    })?;
    match chosen {
        Some(name) if profiles.get_profile(&name).is_none() => {
            Err(Failure::Lasting(format!("there is no AWS profile {name:?}")))
        }
        _ => Ok(profiles),
    }
}

fn endpoint(profiles: &ProfileSet) -> Result<Option<Url>, Failure> {
    let variables = Env::real();
    let setting = EnvConfigValue::new().env("AWS_ENDPOINT_URL").profile("endpoint_url");
    let setting = setting.service_id("S3");
    let found = |profiles| setting.load(&variables, profiles).map(|(text, _)| text.trim().to_owned());
    let text = found(None).or_else(|| variable("AWS_ENDPOINT")).or_else(|| found(Some(profiles)));
    let is_sound =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none();
    let parse = |text: String| Url::parse(&text).ok().filter(is_sound);
    let unsound = || Failure::lasting("the AWS endpoint must be a URL that starts with http:// or https://");
    text.map(|text| parse(text).ok_or_else(unsound)).transpose()
}

fn certificates(path: &str) -> Result<Vec<Certificate>, Failure> {
    let unusable =
        |reason: String| Failure::Lasting(format!("the AWS CA bundle {path} cannot be used: {reason}"));
    let bundle = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
    let certificates = Certificate::from_pem_bundle(&bundle).ok().filter(|found| !found.is_empty());
    certificates.ok_or_else(|| unusable("it holds no certificates in PEM".to_owned()))
}
