//! Addresses, TLS, proxies, zones, and where credentials may go.

use std::{path::PathBuf, sync::Arc};

use opennebula_client::{
    Client, ClientBuilder, Credentials, FlowMethod, Settings, Template, UserId, Vector,
};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tempfile::TempDir;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer,
        server::WebPkiClientVerifier,
    },
};

use crate::mock::*;

async fn failure(settings: Settings) -> String {
    Client::new(settings)
        .version()
        .await
        .unwrap_err()
        .to_string()
}

#[tokio::test]
async fn an_endpoint_is_completed() {
    let mock = Mock::start(|_| ok("7.4.0"));
    for (suffix, path) in [
        ("", "/RPC2"),
        ("/", "/RPC2"),
        ("/RPC2/", "/RPC2"),
        ("/RPC2\r\n", "/RPC2"),
        ("/api/", "/api"),
    ] {
        Client::new(settings(&(mock.url() + suffix)))
            .version()
            .await
            .unwrap();
        assert!(
            mock.calls()
                .pop()
                .unwrap()
                .head
                .starts_with(&format!("POST {path} ")),
            "{suffix}"
        );
    }
}

#[tokio::test]
async fn a_wrong_endpoint_is_explained() {
    for status in [200, 401, 404, 405] {
        let mock = Mock::start(move |_| http(status, "<!DOCTYPE html><html>Sunstone</html>"));
        assert!(
            failure(mock.settings())
                .await
                .contains("not that of the web interface")
        );
        assert_eq!(mock.calls().len(), 1);
    }
    let mock = Mock::start(|_| ok("7.4.0"));
    assert!(
        failure(settings(&mock.address.to_string()))
            .await
            .contains("starts with http:// or https://")
    );
    let without_flow = Client::new(settings(&mock.url()));
    let error = without_flow
        .flow_request(FlowMethod::GET, "/service", None)
        .await
        .unwrap_err();
    assert!(error.to_string().contains("`flow_endpoint`"));
}

#[tokio::test]
async fn a_redirect_is_explained_and_not_followed() {
    let elsewhere = Mock::start(|_| ok("7.4.0"));
    for status in [301, 302, 307, 308] {
        let reply = format!(
            "HTTP/1.1 {status} X\r\nLocation: {}/RPC2\r\nContent-Length: 0\r\n\r\n",
            elsewhere.url()
        );
        let mock = Mock::start(move |_| Reply::Raw(reply.clone()));
        assert!(
            failure(mock.settings())
                .await
                .contains(&format!("redirects to {}/RPC2", elsewhere.url()))
        );
        assert!(
            mock.client()
                .flow_request(FlowMethod::GET, "/service", None)
                .await
                .is_err()
        );
    }
    assert!(elsewhere.calls().is_empty());
}

/// A new authority, with a certificate for loopback that serves either end.
struct Authority {
    files: TempDir,
    open: TlsAcceptor,
    mutual: TlsAcceptor,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".into()])
            .unwrap()
            .signed_by(&key, &ca)
            .unwrap();
        let files = TempDir::new().unwrap();
        for (name, pem) in [
            ("ca", ca.pem()),
            ("certificate", leaf.pem()),
            ("key", key.serialize_pem()),
        ] {
            let as_saved_on_windows = format!("\u{FEFF}{}", pem.trim_end().replace('\n', "\r\n"));
            std::fs::write(files.path().join(name), as_saved_on_windows).unwrap();
        }
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(ca.der().clone()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .unwrap();
        let [open, mutual] = [WebPkiClientVerifier::no_client_auth(), verifier].map(|verifier| {
            let config = ServerConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions();
            let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
            let config = config
                .unwrap()
                .with_client_cert_verifier(verifier)
                .with_single_cert(vec![leaf.der().clone()], key);
            TlsAcceptor::from(Arc::new(config.unwrap()))
        });
        Self {
            files,
            open,
            mutual,
        }
    }

    fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.files.path().join(name))
    }
}

fn version_or_flow(call: &Call) -> Reply {
    if call.method.is_empty() {
        http(200, "{}")
    } else {
        ok("7.4.0")
    }
}

async fn reaches_both(settings: Settings) {
    let client = Client::new(settings);
    client.version().await.unwrap();
    client
        .flow_request(FlowMethod::GET, "/service", None)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_server_is_trusted_only_through_its_authority_or_on_request() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let mock = Mock::with_tls(Some(ours.open.clone()), version_or_flow);
    assert!(
        failure(Settings {
            ca_file: theirs.file("ca"),
            ..mock.settings()
        })
        .await
        .contains("give the CA file")
    );
    assert!(
        failure(Settings {
            ca_file: ours.file("key"),
            ..mock.settings()
        })
        .await
        .contains("no PEM certificate")
    );
    assert!(
        failure(Settings {
            ca_file: ours.file("none"),
            ..mock.settings()
        })
        .await
        .contains("cannot read the CA file")
    );
    assert!(Client::new(mock.settings()).version().await.is_err());
    assert!(mock.calls().is_empty());
    reaches_both(Settings {
        ca_file: ours.file("ca"),
        ..mock.settings()
    })
    .await;
    reaches_both(Settings {
        insecure: true,
        ..mock.settings()
    })
    .await;
}

#[tokio::test]
async fn a_client_certificate_is_shown() {
    let authority = Authority::new();
    let mock = Mock::with_tls(Some(authority.mutual.clone()), version_or_flow);
    let trusting = Settings {
        ca_file: authority.file("ca"),
        ..mock.settings()
    };
    let message = failure(trusting.clone()).await;
    assert!(message.contains("wants a client certificate"), "{message}");
    reaches_both(Settings {
        client_certificate: authority.file("certificate"),
        client_key: authority.file("key"),
        ..trusting
    })
    .await;
}

#[tokio::test]
async fn certificates_can_come_from_memory_and_follow_into_a_zone() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let pem = |of: &Authority, name| std::fs::read(of.file(name).unwrap()).unwrap();
    let east = Mock::with_tls(Some(ours.mutual.clone()), version_or_flow);
    let home = Mock::with_tls(Some(ours.mutual.clone()), federation(east.url()));
    let builder = ClientBuilder::from(home.settings())
        .identity_pem(pem(&ours, "certificate"), pem(&ours, "key"));

    let client = builder.clone().ca_pem(pem(&ours, "ca")).build().unwrap();
    let there = client.in_zone("east").await.unwrap();
    assert_eq!(there.version().await.unwrap().to_string(), "7.4.0");

    let distrusting = builder.clone().ca_pem(pem(&theirs, "ca"));
    let error = distrusting.clone().build().unwrap().in_zone("east").await;
    assert!(error.unwrap_err().to_string().contains("peer certificate"));
    let careless = distrusting.insecure(true).build().unwrap();
    assert!(careless.in_zone("east").await.is_ok());

    let error = builder.clone().ca_pem("nonsense").build().unwrap_err();
    assert_eq!(error.to_string(), "the CA bundle holds no PEM certificate");
    let error = builder
        .identity_pem(pem(&ours, "certificate"), "nonsense")
        .build();
    assert!(error.unwrap_err().to_string().contains("must be in PEM"));
}

/// Runs itself in a child process, the only safe place to set proxy variables.
#[tokio::test]
async fn loopback_never_goes_through_a_proxy() {
    const ENDPOINT: &str = "ENDPOINT_BEHIND_PROXY_VARIABLES";
    if let Ok(endpoint) = std::env::var(ENDPOINT) {
        Client::new(settings(&endpoint)).version().await.unwrap();
        return;
    }
    let (proxy, oned) = (Mock::start(|_| ok("7.4.0")), Mock::start(|_| ok("7.4.0")));
    let child = tokio::process::Command::new(std::env::current_exe().unwrap())
        .arg("loopback_never_goes_through_a_proxy")
        .envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, proxy.url())))
        .envs([("NO_PROXY", ""), ("no_proxy", ""), (ENDPOINT, &oned.url())])
        .output();
    assert!(child.await.unwrap().status.success());
    assert_eq!((proxy.calls().len(), oned.calls().len()), (0, 1));
}

/// Zone 0, which lists a useless address for itself and `other` for zone 100.
fn federation(other: String) -> impl Fn(&Call) -> Reply {
    move |call| match call.method.as_str() {
        "one.system.config" => {
            ok("<CONFIGURATION><FEDERATION><ZONE_ID>0</ZONE_ID></FEDERATION></CONFIGURATION>")
        }
        _ => ok(format!(
            "<ZONE_POOL><ZONE><ID>0</ID><NAME>home</NAME><TEMPLATE><ENDPOINT>-</ENDPOINT></TEMPLATE></ZONE>\
             <ZONE><ID>100</ID><NAME>east</NAME><TEMPLATE><ENDPOINT>{other}</ENDPOINT></TEMPLATE></ZONE></ZONE_POOL>"
        )),
    }
}

#[tokio::test]
async fn a_zone_is_chosen_by_name_or_id() {
    let east = Mock::start(|_| ok("7.4.0"));
    let home = Mock::start(federation(east.url()));
    let client = home.client();
    for zone in ["east", "100"] {
        let there = client.in_zone(zone).await.unwrap();
        there.version().await.unwrap();
        assert_eq!(there.settings().flow_endpoint, None);
    }
    assert_eq!(east.calls().len(), 2);
    assert_eq!(
        client.in_zone("home").await.unwrap().settings().endpoint,
        home.url()
    );
    assert!(
        client
            .in_zone("west")
            .await
            .unwrap_err()
            .to_string()
            .contains("zone 100 (\"east\")")
    );
}

#[tokio::test]
async fn a_zone_cannot_take_credentials_out_of_tls() {
    let east = Mock::start(|_| ok("7.4.0"));
    let home = Mock::with_tls(Some(Authority::new().open), federation(east.url()));
    let client = Client::new(Settings {
        insecure: true,
        ..home.settings()
    });
    assert!(
        client
            .in_zone("east")
            .await
            .unwrap_err()
            .to_string()
            .contains("without TLS")
    );
}

#[tokio::test]
async fn no_secret_reaches_a_log_an_error_or_debugging_output() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(log.reopen().unwrap());
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    let mock = Mock::start(|call| match call.number {
        0 => Reply::HangUp,
        1 => ok(
            "<USER><ID>2</ID><PASSWORD>hunter2</PASSWORD><TEMPLATE><TOKEN_PASSWORD>hunter2</TOKEN_PASSWORD></TEMPLATE></USER>",
        ),
        2 => refuse(256, &format!("Bad session ann:{PASSWORD}")),
        3 => http(500, &call.body),
        4 => ok("<USER><hunter2></USER>"),
        _ => http(400, &format!("Bad request: {}", call.head)),
    });
    let address = format!("http://ann:hunter2@{}/RPC2?token=hunter2", mock.address);
    let client = Client::new(Settings {
        endpoint: address,
        ..mock.settings()
    });
    let user = client.whoami().await.unwrap();
    let mut seen = format!("{client:?} {user:?} {:?} {:?}", user.template, user.xml());
    for _ in 0..3 {
        seen += &format!("{:?}", client.info(UserId::new(2)).await.unwrap_err());
    }
    seen += &format!(
        "{:?}",
        client
            .flow_request(FlowMethod::GET, "/service", None)
            .await
            .unwrap_err()
    );
    let context = Template::from(Vector::new("CONTEXT").with("PASSWORD", "hunter2]]>"));
    seen += &format!("{context:?} {:?}", context.to_xml());
    seen += &failure(Settings {
        credentials: Credentials::new("ann", "hunter2\0"),
        ..mock.settings()
    })
    .await;

    seen += &String::from_utf8_lossy(&std::fs::read(log.path()).unwrap());
    assert!(seen.contains("one.user.info will be tried again"));
    for secret in ["hunter2", "YW5uOmh1bnRlcjI"] {
        assert_eq!(seen.lines().find(|line| line.contains(secret)), None);
    }
}

/// A server whose certificate is its own authority, as `openssl req -x509` makes it, and that certificate.
fn self_signed(name: &str, until_year: i32) -> (Mock, String) {
    let mut params = CertificateParams::new([name.into()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    (
        Mock::with_tls(Some(acceptor), version_or_flow),
        certificate.pem(),
    )
}

#[tokio::test]
async fn a_self_signed_certificate_is_trusted_as_itself_for_its_name_and_time() {
    let outcome = async |mock: &Mock, pem: &str| {
        let client = opennebula_client::ClientBuilder::from(mock.settings())
            .ca_pem(pem)
            .build();
        client
            .unwrap()
            .version()
            .await
            .map_err(|error| error.to_string())
    };
    let (good, trusted) = self_signed("127.0.0.1", 4000);
    outcome(&good, &trusted).await.unwrap();

    let (impostor, _) = self_signed("127.0.0.1", 4000);
    assert!(
        outcome(&impostor, &trusted)
            .await
            .unwrap_err()
            .contains("UnknownIssuer")
    );
    for (name, year, reason) in [
        ("other.example", 4000, "not valid for name"),
        ("127.0.0.1", 2001, "expired"),
    ] {
        let (mock, pem) = self_signed(name, year);
        let error = outcome(&mock, &pem).await.unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}
