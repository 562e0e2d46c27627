//! What `joiner doctor` checks of EC2: the settings, and the rights that can be tried without changing anything.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use itertools::Itertools;
use joiner_aws::{self as aws, Aws, ErrorKind, Filter};

use super::advice::ReadOnly;
use super::cloud::{CloudOptions, Serve};
use crate::model::keys;
use crate::provider::{Finding, Severity, given};
use crate::state::State;

const PATIENCE: Duration = Duration::from_secs(30);
const PUBLIC_PARAMETER: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

pub async fn all(options: &CloudOptions, state: &State) -> Vec<Finding> {
    let mut findings = of_settings(options);
    let nodes = state.nodes.all();
    let region = nodes.iter().find_map(|node| node.labels.get(keys::REGION));
    let tried = async { Ok(of_rights(&*aws::connect(region, Arc::new(ReadOnly)).await?, options).await) };
    match tokio::time::timeout(PATIENCE, tried).await {
        Ok(Ok(found)) => findings.extend(found),
        Ok(Err::<_, aws::ConnectError>(error)) => findings.push(unchecked(error)),
        Err(_) => findings.push(unchecked("AWS did not answer in time")),
    }
    findings
}

fn unchecked(why: impl std::fmt::Display) -> Finding {
    Severity::Warning.finding(
        format_args!("The rights in AWS were not checked: {why}."),
        "Run this command with credentials of the IAM role that Joiner uses, and with AWS_REGION set.",
    )
}

fn of_settings(options: &CloudOptions) -> Vec<Finding> {
    let all = [
        (
            options.serve_ec2 == Serve::False,
            Severity::Error.finding(
                "The cluster has EC2NodeClasses, and the EC2 provider is turned off.",
                "Set the chart's providers.ec2 to true.",
            ),
        ),
        (
            given(&options.cluster_name).is_none(),
            Severity::Error.finding(
                "The cluster's name is not set, so no EC2 instance can be launched.",
                "Set the chart's settings.clusterName.",
            ),
        ),
        (
            given(&options.interruption_queue).is_none(),
            Severity::Warning.finding(
                "No interruption queue is set, so a spot instance ends without a drain.",
                "Set the chart's settings.interruptionQueue to the SQS queue that gets EC2's notices.",
            ),
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, finding)| finding).collect()
}

type Probe<'a> = BoxFuture<'a, Option<aws::Error>>;

fn probe<'a, T: 'a>(call: impl Future<Output = aws::Result<T>> + Send + 'a) -> Probe<'a> {
    call.map(Result::err).boxed()
}

/// The rights to launch cannot be tried without a launch template. The class's own validation reports on those.
async fn of_rights(aws: &dyn Aws, options: &CloudOptions) -> Vec<Finding> {
    let (nothing, owners) = ([Filter::tag("joiner.sh/doctor", "none")], ["self".to_owned()]);
    let product = [("instanceType", "m5.large"), ("regionCode", aws.region()), ("operatingSystem", "Linux")];
    let mut probes = vec![
        probe(aws.subnets(&nothing)),
        probe(aws.security_groups(&nothing)),
        probe(aws.images(&owners, &nothing)),
        probe(aws.instances(&nothing)),
        probe(aws.launch_templates(&nothing)),
        probe(aws.instance_types()),
        probe(aws.instance_type_zones()),
        probe(aws.spot_prices()),
        probe(aws.capacity_reservations()),
        probe(aws.parameter(PUBLIC_PARAMETER)),
    ];
    // With an endpoint of its own, a cluster need not be one of EKS.
    if options.eks_control_plane || given(&options.cluster_endpoint).is_none() {
        probes.extend(given(&options.cluster_name).map(|name| probe(aws.cluster(name))));
    }
    probes.extend(given(&options.interruption_queue).map(|name| probe(aws.queue_url(name))));
    if !options.isolated_vpc {
        probes.extend([probe(aws.products(&product)), probe(aws.profiles("/karpenter/"))]);
    }
    let (unanswered, answered): (Vec<_>, Vec<_>) =
        join_all(probes).await.into_iter().flatten().partition(aws::Error::is_transient);
    let finding = |error: &aws::Error| match error.kind {
        ErrorKind::Denied => Severity::Error.finding(
            format_args!("AWS denies {} to these credentials: {}", error.action, error.message),
            format_args!("If they are Joiner's, allow {} in its IAM policy.", error.action),
        ),
        _ => Severity::Error.finding(
            format_args!("AWS refuses {error}"),
            "Check settings.clusterName, settings.interruptionQueue and the region.",
        ),
    };
    answered.iter().map(finding).chain(unanswered.first().map(unchecked)).collect_vec()
}
