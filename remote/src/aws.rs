//! The settings that AWS tools read: the environment first, then a profile in their two files.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};

use crate::retry::Failure;

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["true", "yes", "on", "1"].contains(&&*value.to_ascii_lowercase()))
}

/// The settings under `[name]` or `[profile name]`.
fn section(text: &str, name: &str) -> Vec<(String, String)> {
    let is_header = |line: &&str| line.starts_with('[');
    let is_ours = |line: &str| line.trim_matches(['[', ']']).trim_start_matches("profile ").trim() == name;
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .skip_while(|line| !(is_header(line) && is_ours(line)));
    let settings = lines.skip(1).take_while(|line| !is_header(line)).filter_map(|line| line.split_once('='));
    settings.map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim().to_owned())).collect()
}

fn profile() -> Result<HashMap<String, String>, Failure> {
    let (chosen, mut settings) = (variable("AWS_PROFILE"), HashMap::new());
    for (path, usual) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path =
            variable(path).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".aws").join(usual)));
        let text = path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        settings.extend(section(&text, chosen.as_deref().unwrap_or("default")));
    }
    match chosen {
        Some(name) if settings.is_empty() => {
            Err(Failure::Lasting(format!("there is no AWS profile {name:?}")))
        }
        _ => Ok(settings),
    }
}

pub(crate) fn configured() -> Result<AmazonS3Builder, Failure> {
    let (mut builder, profile) = (AmazonS3Builder::new(), profile()?);
    for name in
        env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| name.starts_with("AWS_"))
    {
        if let (Ok(key), Some(value)) = (name.to_ascii_lowercase().parse(), variable(&name)) {
            builder = builder.with_config(key, value);
        }
    }
    let has = |builder: &AmazonS3Builder, key| builder.get_config_value(&key).is_some();
    let is_anonymous = is_on("AWS_NO_SIGN_REQUEST") || is_on("AWS_SKIP_SIGNATURE");
    let mut taken =
        vec![(AmazonS3ConfigKey::Region, "region"), (AmazonS3ConfigKey::Endpoint, "endpoint_url")];
    // Half of one key and half of another would be none.
    if !has(&builder, AmazonS3ConfigKey::AccessKeyId) {
        if !is_anonymous
            && ["role_arn", "sso_session", "sso_start_url", "credential_process"]
                .iter()
                .any(|key| profile.contains_key(*key))
        {
            return Err(Failure::lasting(
                "the AWS profile has no keys of its own; set them with `aws configure export-credentials --format env`",
            ));
        }
        taken.extend([
            (AmazonS3ConfigKey::AccessKeyId, "aws_access_key_id"),
            (AmazonS3ConfigKey::SecretAccessKey, "aws_secret_access_key"),
            (AmazonS3ConfigKey::Token, "aws_session_token"),
        ]);
    }
    for (key, name) in taken {
        if let Some(value) = profile.get(name).filter(|_| !has(&builder, key)) {
            builder = builder.with_config(key, value);
        }
    }
    check(&builder)?;
    let sources = [
        AmazonS3ConfigKey::AccessKeyId,
        AmazonS3ConfigKey::WebIdentityTokenFile,
        AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
        AmazonS3ConfigKey::ContainerCredentialsFullUri,
    ];
    let has_no_credentials =
        is_on("AWS_EC2_METADATA_DISABLED") && !sources.into_iter().any(|key| has(&builder, key));
    Ok(builder.with_skip_signature(is_anonymous || has_no_credentials))
}

/// The client panics on a setting that cannot go into a request.
fn check(builder: &AmazonS3Builder) -> Result<(), Failure> {
    use AmazonS3ConfigKey::{AccessKeyId, DefaultRegion, Endpoint, Region, S3Endpoint, Token};
    let is_sound = |key, value: &str| match key {
        _ if !value.bytes().all(|byte| byte.is_ascii_graphic()) => false,
        Endpoint | S3Endpoint => {
            url::Url::parse(value).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
                && value.contains("://")
                && !value.contains(['<', '>', '"', '`', '\\'])
        }
        Region | DefaultRegion => {
            value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        }
        _ => true,
    };
    let mut keys = [AccessKeyId, Token, Region, DefaultRegion, Endpoint, S3Endpoint].into_iter();
    match keys.find(|&key| builder.get_config_value(&key).is_some_and(|value| !is_sound(key, &value))) {
        Some(Endpoint | S3Endpoint) => {
            Err(Failure::lasting("the AWS endpoint must be a URL that starts with http:// or https://"))
        }
        Some(key) => Err(Failure::Lasting(format!(
            "the setting {} has characters that it cannot hold",
            key.as_ref().to_ascii_uppercase()
        ))),
        None => Ok(()),
    }
}
