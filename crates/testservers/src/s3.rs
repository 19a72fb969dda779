//! The S3 server's bucket and its dummy keys.

pub const BUCKET: &str = "kakehi";
pub const REGION: &str = "us-east-1";
pub const ACCESS_KEY_ID: &str = "kakehi";
pub const SECRET_ACCESS_KEY: &str = "kakehi-secret";

/// The variables that point an S3 client at `endpoint`, and at nothing else.
///
/// A client without keys asks the cloud's metadata address for some, so that is redirected too.
pub fn environment(endpoint: &str) -> Vec<(&'static str, String)> {
    [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY_ID),
        ("AWS_SECRET_ACCESS_KEY", SECRET_ACCESS_KEY),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_METADATA_ENDPOINT", endpoint),
    ]
    .map(|(name, value)| (name, value.to_owned()))
    .into()
}
