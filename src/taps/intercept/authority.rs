//! The certificate authority of one run. Its key exists only in this process's memory.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Result, anyhow};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose, SerialNumber,
};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::support::client::ciphers;
use crate::support::limits;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    issued: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn of_this_run() -> Result<&'static Self> {
        static AUTHORITY: LazyLock<Result<Authority, rcgen::Error>> = LazyLock::new(Authority::new);
        AUTHORITY.as_ref().map_err(|error| anyhow!("cannot make a certificate authority: {error}"))
    }

    fn new() -> Result<Self, rcgen::Error> {
        let mut params = lasting(Vec::new(), "Killpoint, for one run")?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, issued: Mutex::default() })
    }

    /// The authority's certificate, which is no secret.
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// A TLS server that answers to a name or an address.
    pub fn server(&self, host: &str) -> Result<Arc<ServerConfig>> {
        let mut issued = self.issued.lock().map_err(|_| anyhow!("the certificate authority has failed"))?;
        if let Some(server) = issued.get(host) {
            return Ok(server.clone());
        }
        let mut params = lasting(vec![host.to_owned()], "Killpoint's world")?;
        // Python's strict mode refuses a certificate without it.
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.der().clone()];
        let mut server = ServerConfig::builder_with_provider(ciphers().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        server.alpn_protocols = vec![b"http/1.1".to_vec()];
        // A client that closes with a ticket unread resets the connection, and its last request is lost.
        server.send_tls13_tickets = 0;
        if issued.len() >= limits::CERTIFICATES {
            issued.clear();
        }
        Ok(issued.entry(host.to_owned()).or_insert(server.into()).clone())
    }
}

/// Valid at the real time and wherever the world's clock is moved.
fn lasting(names: Vec<String>, subject: &str) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    params.serial_number = Some(SerialNumber::from(rand::random::<u64>()));
    params.not_before = rcgen::date_time_ymd(2000, 1, 1);
    params.not_after = rcgen::date_time_ymd(9999, 12, 31);
    Ok(params)
}
