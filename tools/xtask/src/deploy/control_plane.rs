//! A throwaway Kubernetes with no nodes: etcd, the API server, and the controllers that make a StatefulSet's pods.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::tools::Tools;
use crate::cluster::free_addresses;
use crate::process;
use crate::server::Server;

/// Dropping it kills it.
pub(super) struct ControlPlane<'a> {
    pub(super) controllers: Server,
    _api_server: Server,
    _etcd: Server,
    pub(super) kubectl: Kubectl<'a>,
}

impl<'a> ControlPlane<'a> {
    pub(super) fn start(tools: &'a Tools) -> Result<Self> {
        let kubectl = Kubectl { tools, dir: TempDir::new()? };
        let (dir, addresses) = (kubectl.dir.path(), free_addresses(3)?);
        let (store, peer, api) = (addresses[0], addresses[1], addresses[2]);
        let start = |program: &str, arguments: String| {
            Server::start(program, tools.command(program).current_dir(dir).args(arguments.split_whitespace()))
        };

        let token = format!("{:032x}", fastrand::u128(..));
        fs::write(dir.join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        let cluster = json!({"server": format!("https://{api}"), "certificate-authority": "apiserver.crt"});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        });
        fs::write(dir.join("kubeconfig"), config.to_string())?;
        let mut openssl = Command::new("openssl");
        openssl.current_dir(dir).args(["genrsa", "-out", "accounts.key", "2048"]).stderr(Stdio::null());
        process::run("make a key for service accounts", &mut openssl)?;

        let etcd = start(
            "etcd",
            format!(
                "--listen-client-urls=http://{store} --advertise-client-urls=http://{store}
                 --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
                 --initial-cluster=default=http://{peer}"
            ),
        )?;
        let (ip, port) = (api.ip(), api.port());
        let mut api_server = start(
            "kube-apiserver",
            format!(
                "--etcd-servers=http://{store} --bind-address={ip} --advertise-address={ip} --secure-port={port}
                 --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --cert-dir=.
                 --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=test
                 --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key"
            ),
        )?;
        api_server.wait_until("be ready", || {
            process::output("ask whether it is", kubectl.command("get --raw=/readyz").stderr(Stdio::null()))
        })?;
        let controllers = start(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --controllers=statefulset,serviceaccount,disruption --leader-elect=false
             --secure-port=0"
                .into(),
        )?;
        Ok(Self { controllers, _api_server: api_server, _etcd: etcd, kubectl })
    }
}

pub(super) struct Kubectl<'a> {
    tools: &'a Tools,
    dir: TempDir,
}

impl Kubectl<'_> {
    pub(super) fn command(&self, arguments: &str) -> Command {
        let mut kubectl = self.tools.command("kubectl");
        kubectl.current_dir(self.dir.path()).args(["--kubeconfig=kubeconfig", "--cache-dir=cache"]);
        kubectl.arg("--warnings-as-errors").args(arguments.split(' '));
        kubectl
    }

    pub(super) fn run(&self, arguments: &str) -> Result<String> {
        process::output(&format!("run `kubectl {arguments}`"), &mut self.command(arguments))
    }

    pub(super) fn get(&self, what: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&format!("get {what} --output=json"))?)?)
    }
}
