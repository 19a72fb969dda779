//! Logins from Java's login-module line.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::{HeaderMap, StatusCode};
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use kakehi_adapter::{Adapter, Record, SendErrorKind};
use kakehi_testkit::{secure_cluster, unique, wait_until};
use serde_json::json;

use crate::support::{RUNTIME, adapter_at, assert_says, open_topic, record, send, values, wait};
use crate::tls::TRUST;

fn logged_in(mechanism: &str, line: &str, more: &str) -> Adapter {
    let settings = format!(
        "security.protocol=SASL_SSL\n{TRUST}sasl.mechanism={mechanism}\n\
         sasl.jaas.config=org.apache.kafka.common.security.{line};\n{more}"
    );
    adapter_at(&secure_cluster().listener("SASL"), &settings)
}

#[test]
fn plain_and_scram_log_in_and_a_wrong_password_is_named_but_not_shown() {
    let topic = open_topic(&secure_cluster().brokers());
    let mechanisms = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"];
    for mechanism in mechanisms {
        let module = match mechanism {
            "PLAIN" => "plain.PlainLoginModule",
            _ => "scram.ScramLoginModule",
        };
        let with = |password| {
            let line = format!("{module} required \\\n username='alice' password=\"{password}\"");
            logged_in(mechanism, &line, "")
        };
        let alice = with("alice-secret");
        // A new SCRAM user takes a moment to reach the listener.
        wait_until("the login", || {
            send(&alice, record(&topic, mechanism)).is_ok()
        });
        let error = send(&alice, Record::new(unique("closed"), "v")).unwrap_err();
        assert_eq!(error.kind, SendErrorKind::Forbidden, "{error}");

        let error = send(&with("no-secret"), record(&topic, "refused")).unwrap_err();
        assert_says(&error, "wrong user name, password");
        assert!(!error.message.contains("secret"), "{error}");
    }
    assert_eq!(values(&topic), mechanisms);
}

/// An unsigned JWT, which is what the test broker takes.
fn token(seconds: i64) -> String {
    let now = jiff::Timestamp::now().as_second();
    let claims = json!({ "sub": "alice", "iat": now - 5, "exp": now + seconds });
    let parts = [json!({ "alg": "none" }), claims];
    let [head, claims] = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    format!("{head}.{claims}.")
}

/// A token endpoint on loopback, and the count of tokens that it has issued.
fn issuer(seconds: i64) -> (String, Arc<AtomicUsize>) {
    let issued = Arc::<AtomicUsize>::default();
    let count = issued.clone();
    let issue = async move |headers: HeaderMap, form: Form<HashMap<String, String>>| {
        let expected = format!("Basic {}", BASE64_STANDARD.encode("app:app-secret"));
        if headers["authorization"] != expected {
            return (
                StatusCode::UNAUTHORIZED,
                Json(json!({ "error": "invalid_client" })),
            );
        }
        assert_eq!(
            (&*form["grant_type"], &*form["scope"]),
            ("client_credentials", "kafka")
        );
        count.fetch_add(1, Ordering::Relaxed);
        (
            StatusCode::OK,
            Json(json!({ "access_token": token(seconds) })),
        )
    };
    let listener = wait(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    let router = Router::new().route("/token", axum::routing::post(issue));
    RUNTIME.spawn(async { axum::serve(listener, router).await });
    (url, issued)
}

fn with_oauth(url: &str, options: &str) -> Adapter {
    let line = format!("oauthbearer.OAuthBearerLoginModule required {options}");
    logged_in(
        "OAUTHBEARER",
        &line,
        &format!("sasl.oauthbearer.token.endpoint.url={url}"),
    )
}

#[test]
fn oauth_tokens_are_fetched_and_renewed_before_they_expire() {
    let topic = open_topic(&secure_cluster().brokers());
    let (url, issued) = issuer(4);
    let options = "clientId='app' clientSecret='app-secret' scope='kafka' extension_pool='p'";
    let adapter = with_oauth(&url, options);
    // No connection is made before this, so the first token is too old to have served.
    wait_until("two renewals", || issued.load(Ordering::Relaxed) >= 3);
    send(&adapter, record(&topic, "v")).unwrap();

    let refused = with_oauth(&url, "clientId='app' clientSecret='no-secret'");
    let error = send(&refused, record(&topic, "refused")).unwrap_err();
    assert_says(&error, "401 Unauthorized (invalid_client)");
    assert_eq!(values(&topic), ["v"]);
}

#[test]
fn an_oauth_token_is_read_from_a_file() {
    let topic = open_topic(&secure_cluster().brokers());
    let file = tempfile::NamedTempFile::new().unwrap();
    let url = format!("file://{}", file.path().display());
    std::fs::write(&file, token(-1)).unwrap();
    let error = send(&with_oauth(&url, ""), record(&topic, "old")).unwrap_err();
    assert_says(error, "the OAuth token expired");
    std::fs::write(&file, token(600) + "\n").unwrap();
    send(&with_oauth(&url, ""), record(&topic, "v")).unwrap();
}
