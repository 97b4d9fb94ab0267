//! Runs the mock risk service, at the address in its argument or else at 127.0.0.1:7000.

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:7000".into());
    payments::risk::mock::serve(tokio::net::TcpListener::bind(address).await?).await
}
