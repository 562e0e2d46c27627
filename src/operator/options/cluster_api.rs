//! The flags of the Cluster API provider.

use std::time::Duration;

use crate::api::parse_duration;
use crate::model::ObjectKey;
use crate::provider::cluster_api::Settings;

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster API")]
pub struct ClusterApiOptions {
    /// The kubeconfig of Cluster API's management cluster [default: the cluster that Joiner scales]
    #[arg(long, env, value_name = "FILE")]
    cluster_api_kubeconfig: Option<String>,
    /// The Cluster whose groups are scaled, as NAME or NAMESPACE/NAME [default: the only one]
    #[arg(long, env)]
    cluster_api_cluster: Option<String>,
    /// How long a Machine may take to appear, and then to get its providerID, before it is given back
    #[arg(long, env, default_value = "15m", value_parser = parse_duration)]
    cluster_api_provision_timeout: Duration,
}

impl ClusterApiOptions {
    pub fn kubeconfig(&self) -> Option<&str> {
        super::given(&self.cluster_api_kubeconfig)
    }

    pub fn settings(&self) -> Settings {
        let key = |text: &str| {
            text.split_once('/').map_or(ObjectKey::global(text), |(namespace, name)| ObjectKey::new(namespace, name))
        };
        Settings {
            cluster: super::given(&self.cluster_api_cluster).map(key),
            provision_timeout: self.cluster_api_provision_timeout,
        }
    }
}
