//! From an address to a connection that is ready for statements.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

use super::message::{AUTHENTICATION, Message};
use super::{Connection, tls, unsendable};
use crate::postgres::address::{Address, SslMode};
use crate::postgres::fault::Fault;

/// How long a login may take, and a connection be silent before its peer is probed.
const PATIENCE: Duration = Duration::from_secs(30);

/// Values are printed and read in one way, whatever the server's and the user's own settings.
const SETTINGS: &str = "SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = iso_8601; SET bytea_output = hex; \
    SET extra_float_digits = 3; SET array_nulls = on; SET client_min_messages = error";

/// `invalid_authorization_specification`: `pg_hba.conf` has no line for such a connection.
const NOT_ADMITTED: &str = "28000";

const ACCEPTED: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

impl Connection {
    pub(in crate::postgres) async fn open(address: &Address) -> Result<Self, Fault> {
        Self::open_with(address, &[]).await
    }

    pub(in crate::postgres) async fn open_for_replication(address: &Address) -> Result<Self, Fault> {
        Self::open_with(address, &[("replication", "database")]).await
    }

    async fn open_with(address: &Address, options: &[(&str, &str)]) -> Result<Self, Fault> {
        let asks_for_tls = address.ssl_mode >= SslMode::Prefer;
        let may_do_either = matches!(address.ssl_mode, SslMode::Allow | SslMode::Prefer);
        let is_turned_away = |fault: &Fault| matches!(fault, Fault::Tls(_)) || fault.is_among(&[NOT_ADMITTED]);
        let attempts = async {
            match Self::attempt(address, options, asks_for_tls).await {
                Err(first) if may_do_either && is_turned_away(&first) => {
                    if matches!(first, Fault::Tls(_)) {
                        tracing::warn!("trying without TLS, as the sslmode allows: {first}");
                    }
                    let second = Self::attempt(address, options, !asks_for_tls).await;
                    second.map_err(|second| if is_turned_away(&second) { first } else { second })
                }
                outcome => outcome,
            }
        };
        tokio::time::timeout(PATIENCE, attempts).await.map_err(|elapsed| unreachable(address, elapsed.into()))?
    }

    async fn attempt(address: &Address, options: &[(&str, &str)], asks_for_tls: bool) -> Result<Self, Fault> {
        let socket = dial(address).await.map_err(|cause| unreachable(address, cause))?;
        let socket = if asks_for_tls { tls::negotiate(socket, address).await? } else { Box::new(socket) };
        let mut connection = Self { socket, input: BytesMut::new(), output: BytesMut::new() };
        let usual = [
            ("user", &*address.user),
            ("database", &address.database),
            ("application_name", address.application_name.as_deref().unwrap_or("vltava")),
            ("client_encoding", "UTF8"),
        ];
        frontend::startup_message(usual.iter().chain(options).copied(), &mut connection.output).map_err(unsendable)?;
        connection.authenticate(address).await?;
        connection.rows().await?;
        connection.run(SETTINGS).await?;
        Ok(connection)
    }

    async fn authenticate(&mut self, address: &Address) -> Result<(), Fault> {
        let missing = || Fault::Mismatch(format!("it wants a password for {}, and none was given", address.user));
        let password = || address.password.as_ref().map(|password| password.0.as_bytes()).ok_or_else(missing);
        loop {
            let (method, request) = self.exchange().await?;
            match method {
                ACCEPTED => return Ok(()),
                CLEARTEXT => frontend::password_message(password()?, &mut self.output).map_err(unsendable)?,
                MD5 => {
                    let hash = md5_hash(address.user.as_bytes(), password()?, request.reader().array()?);
                    frontend::password_message(hash.as_bytes(), &mut self.output).map_err(unsendable)?;
                }
                SASL => self.scram(password()?).await?,
                _ => return Err(Fault::Mismatch("it wants a login by neither password nor certificate".into())),
            }
        }
    }

    /// Each end proves that it knows the password.
    async fn scram(&mut self, password: &[u8]) -> Result<(), Fault> {
        let unproven = |cause| Fault::Mismatch(format!("its part of SCRAM is wrong: {cause}"));
        let mut scram = ScramSha256::new(password, ChannelBinding::unsupported());
        frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut self.output).map_err(unsendable)?;
        let (SASL_CONTINUE, challenge) = self.exchange().await? else { return Err(Fault::garbled()) };
        scram.update(&challenge.body).map_err(unproven)?;
        frontend::sasl_response(scram.message(), &mut self.output).map_err(unsendable)?;
        let (SASL_FINAL, proof) = self.exchange().await? else { return Err(Fault::garbled()) };
        scram.finish(&proof.body).map_err(unproven)
    }

    /// Sends what has been written, and gives the kind of the server's next request and the rest of it.
    async fn exchange(&mut self) -> Result<(u32, Message), Fault> {
        self.send().await?;
        let mut request = self.receive().await?;
        if request.tag != AUTHENTICATION {
            return Err(Fault::garbled());
        }
        let kind = request.reader().u32()?;
        request.body = request.body.slice(4..);
        Ok((kind, request))
    }
}

/// A statement may rightly take any time, so it is for TCP to find that the server has gone.
async fn dial(address: &Address) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((&*address.host, address.port)).await?;
    socket.set_nodelay(true)?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(PATIENCE))?;
    #[cfg(target_os = "linux")]
    SockRef::from(&socket).set_tcp_user_timeout(Some(2 * PATIENCE))?;
    Ok(socket)
}

fn unreachable(address: &Address, cause: io::Error) -> Fault {
    Fault::Link(io::Error::new(cause.kind(), format!("{}:{}: {cause}", address.host, address.port)))
}
