//! The Kubernetes manifest: a real API server admits it, and the pods that come of it are run as a kubelet would.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::container::Container;
use super::control_plane::{ControlPlane, Kubectl};
use super::image::Image;
use super::json::{fields, items, text};
use super::network::Network;
use super::tools::Tools;
use super::{TOKEN, application, http};
use crate::cluster::Cluster;
use crate::java::Jars;
use crate::process;

/// Where the manifest takes the brokers to be.
const BROKERS: &str = "kafka:9092";

pub(super) fn check(tools: &Tools, jars: &Jars, image: &Image) -> Result<()> {
    let mut plane = ControlPlane::start(tools)?;
    let pods = apply(&mut plane)?;
    let services = plane.kubectl.get("services")?;
    let containers = pods.iter().map(|pod| container(&plane.kubectl, &services, image, pod));
    let containers = containers.collect::<Result<Vec<_>>>()?;
    drop(plane);

    let cluster = Cluster::start_light(jars, 1, "")?;
    let mut network = Network::new(containers.iter().flat_map(Container::listeners))?;
    network.add(BROKERS.into(), cluster.bootstrap().parse()?);
    let instances = application::start(image, &containers, &network)?;

    for (pod, container) in pods.iter().zip(&containers) {
        let resolve = |port| network.resolve(&format!("{}:{}", container.host, port_number(pod, port)?));
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let request = &pod["spec"]["containers"][0][probe]["httpGet"];
            http::get(resolve(&request["port"])?, text(request, "/path")?, None).context(probe)?;
        }
        for service in items(&services["items"]).filter(|service| service["spec"]["selector"].is_object()) {
            let name = text(service, "/metadata/name")?;
            ensure!(selects(service, pod), "the Service {name} does not select the pods");
            resolve(&service["spec"]["ports"][0]["targetPort"]).with_context(|| format!("the Service {name}"))?;
        }
    }
    for (instance, pod) in instances.into_iter().zip(&pods) {
        instance.stop(grace(pod))?;
    }
    eprintln!(
        "the StatefulSet's {} pods are admitted, form a group, pass their probes, and close on SIGTERM",
        pods.len()
    );
    Ok(())
}

/// Applies the manifest under the strictest of the Pod Security Standards, and gives its pods.
fn apply(ControlPlane { controllers, kubectl, .. }: &mut ControlPlane) -> Result<Vec<Value>> {
    // Enforcing also warns of a template that would be refused, and a warning is an error.
    kubectl.run("label namespace default pod-security.kubernetes.io/enforce=restricted")?;
    kubectl.run(&format!("create secret generic demo-http --from-literal=token={TOKEN}"))?;
    let mut apply = kubectl.command("apply --validate=strict --filename");
    process::output("apply the manifest", apply.arg(super::file("kubernetes.yaml")))?;

    let replicas = kubectl.get("statefulsets")?["items"][0]["spec"]["replicas"].take();
    controllers.wait_until("make the pods", || {
        let pods: Vec<_> = items(&kubectl.get("pods")?["items"]).cloned().collect();
        ensure!(replicas == pods.len(), "{} of {replicas} exist", pods.len());
        let covered = kubectl.get("poddisruptionbudgets")?["items"][0]["status"]["expectedPods"].take();
        ensure!(covered == replicas, "the disruption budget covers {covered} of {replicas}");
        Ok(pods)
    })
}

fn container(kubectl: &Kubectl, services: &Value, image: &Image, pod: &Value) -> Result<Container> {
    let (spec, mut variables) = (&pod["spec"]["containers"][0], BTreeMap::<String, String>::new());
    for variable in items(&spec["env"]) {
        let source = &variable["valueFrom"];
        let value = if let Some(value) = variable["value"].as_str() {
            // Only the variables before it are expanded.
            variables.iter().fold(value.to_owned(), |value, (name, with)| value.replace(&format!("$({name})"), with))
        } else if let Some(path) = source["fieldRef"]["fieldPath"].as_str() {
            text(pod, &format!("/{}", path.replace('.', "/")))?.into()
        } else if let Some(secret) = source["secretKeyRef"]["name"].as_str() {
            let key = text(source, "/secretKeyRef/key")?;
            kubectl.run(&format!("get secret {secret} --output=go-template={{{{.data.{key}|base64decode}}}}"))?
        } else {
            bail!("cannot work out the variable {variable}");
        };
        variables.insert(text(variable, "/name")?.into(), value);
    }
    let mut environment = image.environment.clone();
    environment.extend(variables);

    let claims = || items(&pod["spec"]["volumes"]).filter(|volume| volume["persistentVolumeClaim"].is_object());
    let mounts = items(&spec["volumeMounts"]).filter(|mount| claims().any(|claim| claim["name"] == mount["name"]));
    let volumes = mounts.filter_map(|mount| Some(mount["mountPath"].as_str()?.into())).collect();
    let can_write_tmp = spec["securityContext"]["readOnlyRootFilesystem"] != true
        || items(&spec["volumeMounts"]).any(|mount| mount["mountPath"] == "/tmp");
    let container = Container { host: dns_name(services, pod)?, environment, volumes, can_write_tmp };
    ensure!(container.variable("VLTAVA_GROUP_INSTANCE_ID")? == pod["metadata"]["name"], "a pod is no static member");
    Ok(container)
}

/// The name that the cluster's DNS gives a pod before it is ready.
fn dns_name(services: &Value, pod: &Value) -> Result<String> {
    let subdomain = text(pod, "/spec/subdomain")?;
    let service = items(&services["items"]).find(|service| service["metadata"]["name"] == subdomain);
    let spec = &service.with_context(|| format!("there is no Service {subdomain}"))?["spec"];
    ensure!(spec["clusterIP"] == "None", "the Service {subdomain} is not headless");
    ensure!(spec["publishNotReadyAddresses"] == true, "the Service {subdomain} names only pods that are ready");
    Ok(format!("{}.{subdomain}.{}.svc", text(pod, "/spec/hostname")?, text(pod, "/metadata/namespace")?))
}

fn selects(service: &Value, pod: &Value) -> bool {
    fields(&service["spec"]["selector"]).all(|(label, value)| pod["metadata"]["labels"][label] == *value)
}

/// `port` is a number, or the name of one of the pod's.
fn port_number(pod: &Value, port: &Value) -> Result<u64> {
    let named = items(&pod["spec"]["containers"][0]["ports"]).find(|named| named["name"] == *port);
    named.map_or(port, |named| &named["containerPort"]).as_u64().with_context(|| format!("there is no port {port}"))
}

/// What the hook before SIGTERM leaves of the grace period.
fn grace(pod: &Value) -> Duration {
    let seconds = |pointer| pod.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let hook = seconds("/spec/containers/0/lifecycle/preStop/sleep/seconds");
    Duration::from_secs(seconds("/spec/terminationGracePeriodSeconds").saturating_sub(hook))
}
