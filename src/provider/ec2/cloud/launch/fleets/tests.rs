use proptest::prelude::*;

use super::*;
use crate::provider::ec2::cloud::fake::{FakeEc2, Fault};

/// What a claim has on record, which outlives the process.
#[derive(Clone, Default)]
struct Record {
    token: Option<Token>,
    labelled_as: Option<String>,
    provider_id: Option<Name>,
}

impl Records for Mutex<Vec<Record>> {
    fn has_provider_id(&self, id: &Name) -> bool {
        self.lock().iter().any(|claim| claim.provider_id.as_ref() == Some(id))
    }

    fn half_written(&self) -> HashMap<String, Name> {
        let claims = self.lock();
        let open = claims.iter().enumerate().filter(|(_, claim)| claim.provider_id.is_none());
        open.filter_map(|(index, claim)| Some((claim.labelled_as.clone()?, index.to_string().into()))).collect()
    }
}

#[derive(Clone)]
struct World {
    ec2: Arc<FakeEc2>,
    claims: Arc<Mutex<Vec<Record>>>,
}

impl World {
    fn new(claims: usize, lag_seconds: u64, faults: &[Fault]) -> Self {
        let world = Self { ec2: Arc::default(), claims: Arc::new(Mutex::new(vec![Record::default(); claims])) };
        let mut cloud = world.ec2.0.lock();
        (cloud.lag, cloud.faults) = (Duration::from_secs(lag_seconds), faults.iter().copied().collect());
        drop(cloud);
        world
    }

    /// One process, which reconciles each claim until it has an instance. Each process makes another request.
    async fn operate(&self, process: usize) {
        let fleets = &Arc::new(Fleets::new(
            self.ec2.clone(),
            &Metrics::new(&Default::default()),
            self.claims.clone(),
            |_, _| {},
        ));
        let request = &FleetRequest { context: Some((process / 2).to_string()), ..FleetRequest::default() };
        let count = self.claims.lock().len();
        join_all((0..count).map(|index| self.reconcile(fleets, index, request))).await;
    }

    async fn reconcile(&self, fleets: &Arc<Fleets>, index: usize, request: &FleetRequest) {
        let uid: Name = index.to_string().into();
        // Writes take different times, so that a crash can fall between those of one batch.
        let write = || tokio::time::sleep(Duration::from_millis(10 + 40 * (index as u64 % 5)));
        while self.claims.lock()[index].provider_id.is_none() {
            let token = self.claims.lock()[index].token.clone();
            let mut outcome = match token {
                Some(token) => fleets.outcome(&uid, &token, Recovery::MayLaunch(Some(request))).await,
                None => Outcome::Nothing,
            };
            if matches!(outcome, Outcome::Nothing | Outcome::Refused(_)) {
                let record = |token| async move {
                    write().await;
                    self.claims.lock()[index].token = Some(token);
                    Ok::<_, ()>(())
                };
                outcome = fleets.launch(&uid, request.clone(), record).await.unwrap().0;
            }
            if let Outcome::Launched(instance) = outcome {
                write().await;
                let labelled = self.claims.lock()[index].labelled_as.get_or_insert(instance.id.clone()).clone();
                assert_eq!(labelled, instance.id, "the claim has the labels of another instance");
                write().await;
                self.claims.lock()[index].provider_id = Some(InstanceRef::of(&instance).provider_id());
            } else {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    /// Kills a process after each of these times, and lets the last one finish. Returns how long that one took.
    fn play(&self, lives_in_millis: &[u64]) -> Duration {
        let mut took = Duration::ZERO;
        let lives =
            lives_in_millis.iter().map(|millis| Duration::from_millis(*millis)).chain([Duration::from_hours(1)]);
        for (process, life) in lives.enumerate() {
            // Dropping a runtime ends the batcher's tasks too, as a crash does.
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
            took = runtime.block_on(async {
                let start = Instant::now();
                self.ec2.0.lock().instances.iter_mut().for_each(|(_, launched)| *launched = start);
                tokio::time::timeout(life, self.operate(process)).await.ok();
                start.elapsed()
            });
        }
        took
    }

    fn assert_one_to_one(&self) {
        let mut claimed: Vec<_> = self.claims.lock().iter().map(|claim| claim.provider_id.clone().unwrap()).collect();
        let cloud = self.ec2.0.lock();
        let mut launched: Vec<_> =
            cloud.instances.iter().map(|(each, _)| InstanceRef::of(each).provider_id()).collect();
        claimed.sort();
        launched.sort();
        assert_eq!(claimed, launched);
    }
}

#[test]
fn claims_that_come_together_share_one_call() {
    let world = World::new(300, 10, &[]);
    world.play(&[]);
    world.assert_one_to_one();
    assert_eq!(world.ec2.0.lock().fleet_calls, 1);
}

#[test]
fn a_lost_reply_is_fetched_again_without_waiting_for_the_listing() {
    let world = World::new(4, 60, &[Fault::LoseReply, Fault::Throttle]);
    assert!(world.play(&[]) < Duration::from_secs(10));
    world.assert_one_to_one();
}

#[test]
fn a_call_that_can_be_repeated_is_not_given_up_for_an_empty_listing() {
    let world = World::new(2, 1000, &[[Fault::LoseReply].as_slice(), &[Fault::Throttle; 400]].concat());
    assert!(world.play(&[]) > LONGEST_LAG);
    world.assert_one_to_one();
}

#[test]
fn a_call_that_a_crash_kept_from_being_sent_waits_for_nothing_but_the_listing() {
    for lag in [0, 60] {
        let world = World::new(5, lag, &[]);
        assert!(world.play(&[200]) < Duration::from_secs(lag + 5));
        world.assert_one_to_one();
    }
}

#[test]
fn a_repeated_reply_does_not_hand_out_the_ended_instance_of_a_claim_that_is_gone() {
    let world = World::new(1, 10, &[]);
    world.play(&[]);
    // Another claim of that call has the token, and lists nothing at first.
    world.claims.lock()[0] = Record { token: world.ec2.0.lock().tokens.keys().next().cloned(), ..Record::default() };
    world.ec2.0.lock().instances[0].0.state = aws::InstanceState::Terminated;
    assert!(world.play(&[]) < Duration::from_secs(15));
    assert_eq!(world.claims.lock()[0].labelled_as.as_deref(), Some("i-1"));
}

#[test]
fn after_a_crash_the_instances_are_taken_as_soon_as_they_are_listed() {
    let world = World::new(5, 20, &[]);
    assert!(world.play(&[800]) < Duration::from_secs(23));
    world.assert_one_to_one();
}

#[test]
fn after_a_crash_a_listing_may_lag_for_as_long_as_aws_allows() {
    let world = World::new(5, LONGEST_LAG.as_secs() - 5, &[]);
    world.play(&[800]);
    world.assert_one_to_one();
}

#[test]
fn after_a_crash_a_call_that_launched_nothing_is_given_up_in_the_end() {
    let world = World::new(5, 0, &[Fault::Shortage(0)]);
    assert!(world.play(&[800]) < LONGEST_LAG + Duration::from_secs(10));
    world.assert_one_to_one();
}

fn fault() -> impl Strategy<Value = Fault> {
    let plain = prop::sample::select(&[Fault::LoseRequest, Fault::LoseReply, Fault::Throttle, Fault::Deny][..]);
    prop_oneof![3 => plain, 1 => (0..4u32).prop_map(Fault::Shortage)]
}

proptest! {
    #[test]
    fn each_claim_gets_exactly_one_instance_through_crashes_faults_and_lag(
        claims in 1..8usize,
        lag in 0..100u64,
        faults in prop::collection::vec(fault(), 0..8),
        lives in prop::collection::vec(50..5000u64, 0..6),
    ) {
        let world = World::new(claims, lag, &faults);
        world.play(&lives);
        world.assert_one_to_one();
    }
}
