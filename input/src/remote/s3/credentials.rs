//! Credentials from wherever the AWS library finds them, renewed before they expire.

use std::error::Error;
use std::time::SystemTime;

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::provider_config::ProviderConfig;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::error::ErrorMetadata;
use tokio::sync::Mutex;

use super::settings::{Settings, is_on, variable};
use super::transport;
use crate::remote::retry::{Failure, cause_of, is_error_name};

pub(super) struct Source {
    /// Absent if anonymous access was asked for.
    chain: Option<DefaultCredentialsChain>,
    /// What the user is told to check if the chain fails.
    advice: &'static str,
    kept: Mutex<Option<Kept>>,
}

struct Kept {
    credentials: Option<Credentials>,
    renewal: Option<SystemTime>,
}

impl Source {
    pub async fn new(settings: &Settings) -> Result<Source, Failure> {
        let mut source = Source { chain: None, advice: advice(settings), kept: Mutex::default() };
        if is_on("AWS_NO_SIGN_REQUEST") || is_on("AWS_SKIP_SIGNATURE") {
            return Ok(source);
        }
        // The AWS library would ignore half a key pair, and go on with some other identity's credentials.
        if variable("AWS_ACCESS_KEY_ID").is_some() != variable("AWS_SECRET_ACCESS_KEY").is_some() {
            return Err(Failure::lasting("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY must be set together"));
        }
        let config = ProviderConfig::without_region()
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_http_client(transport::over(settings.http.clone()));
        let chain =
            DefaultCredentialsChain::builder().configure(config).region(Region::new(settings.region.clone()));
        source.chain = Some(chain.profile_name(settings.profiles.selected_profile()).build().await);
        Ok(source)
    }

    /// The credentials to sign with now, or none for anonymous access.
    pub async fn get(&self) -> Result<Option<Credentials>, Failure> {
        let Some(chain) = &self.chain else { return Ok(None) };
        let mut kept = self.kept.lock().await;
        let is_fresh = |kept: &&Kept| kept.renewal.is_none_or(|time| SystemTime::now() < time);
        if let Some(kept) = kept.as_ref().filter(is_fresh) {
            return Ok(kept.credentials.clone());
        }
        let old = kept.as_ref().and_then(|kept| kept.credentials.clone());
        let may_be_anonymous =
            || old.is_none() && turns_metadata_off(std::env::var("AWS_EC2_METADATA_DISABLED").ok());
        let credentials = match ProvideCredentials::provide_credentials(chain).await {
            Ok(credentials) => Some(checked(&credentials)?),
            Err(_) if old.as_ref().and_then(Credentials::expiry) > Some(SystemTime::now()) => old,
            Err(CredentialsError::CredentialsNotLoaded(_)) if may_be_anonymous() => None,
            Err(error) => return Err(self.failure(&error)),
        };
        // Renewing halfway leaves time to try again, however long the credentials last.
        let now = SystemTime::now();
        let expiry = credentials.as_ref().and_then(Credentials::expiry);
        let renewal = expiry.map(|expiry| now + expiry.duration_since(now).unwrap_or_default() / 2);
        Ok(kept.insert(Kept { credentials, renewal }).credentials.clone())
    }

    /// The AWS library's messages can quote a token, a server's answer or a program's output, so they are not shown.
    fn failure(&self, error: &CredentialsError) -> Failure {
        if let CredentialsError::CredentialsNotLoaded(_) = error {
            return Failure::lasting(
                "no AWS credentials were found; for a public bucket, set AWS_NO_SIGN_REQUEST=true",
            );
        }
        let causes = || std::iter::successors(error.source(), |&cause| cause.source());
        let reason =
            |detail: String| format!("AWS credentials could not be obtained{detail}; {}", self.advice);
        if let Some(unreached) = causes().find(|cause| cause.is::<ConnectorError>()) {
            return Failure::Passing(reason(format!(" ({})", cause_of(unreached))), None);
        }
        let code = causes().find_map(|cause| cause.downcast_ref::<ErrorMetadata>()?.code());
        let detail = code.filter(|code| is_error_name(code)).map(|code| format!(" ({code})"));
        Failure::Lasting(reason(detail.unwrap_or_default()))
    }
}

/// Reads `AWS_EC2_METADATA_DISABLED` exactly as the AWS library does, which takes `1` or `yes` for "not disabled".
fn turns_metadata_off(value: Option<String>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn advice(settings: &Settings) -> &'static str {
    let has = |key| settings.profiles.get(key).is_some();
    if has("role_arn") {
        "check the profile's role_arn and the source of its credentials"
    } else if has("sso_session") || has("sso_start_url") {
        "run `aws sso login`"
    } else if has("credential_process") {
        "check the profile's credential_process"
    } else if variable("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
        "check AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN"
    } else {
        "check the profile's keys, or the role of the container or instance"
    }
}

/// Trims and checks credentials. Keys that were read from files often end in a line break.
fn checked(credentials: &Credentials) -> Result<Credentials, Failure> {
    let id = credentials.access_key_id().trim();
    let token = credentials.session_token().map(str::trim);
    for (name, value) in [("AWS_ACCESS_KEY_ID", id), ("AWS_SESSION_TOKEN", token.unwrap_or_default())] {
        if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::Lasting(format!("the setting {name} has characters that it cannot hold")));
        }
    }
    let secret = credentials.secret_access_key().trim();
    Ok(Credentials::new(id, secret, token.map(str::to_owned), credentials.expiry(), "warcstore"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_word_true_turns_the_metadata_service_off() {
        for (value, is_off) in
            [("true", true), ("TRUE", true), ("1", false), ("yes", false), ("true ", false)]
        {
            assert_eq!(super::turns_metadata_off(Some(value.to_owned())), is_off, "{value:?}");
        }
    }
}
