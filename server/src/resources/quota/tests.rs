use fastrand::Rng;

use super::super::consumer_state::MAX_SMALL_CALL_BYTES;
use super::EvictionReason::{Idle, NewerThanRequester, UnreadResponse};
use super::*;

const MIB: usize = 1 << 20;
const FIXED_BYTES: usize = 16 << 10;
const CONNECTION: ConsumerId = 0;

/// Its handles are the consumers' own ids.
type Quota = ResourceQuota<ConsumerId>;

fn create_quota_with_connection(max_memory: usize, max_calls: usize) -> Quota {
    let mut quota =
        Quota::new(Limits { max_memory, max_connections: 4, max_calls, max_health_checks: 2 });
    let connection = register(&mut quota, None);
    assert_eq!(quota.try_admit(connection, PermitKind::Connection, 0), Ok(vec![]));
    quota
}

fn register(quota: &mut Quota, parent: Option<ConsumerId>) -> ConsumerId {
    quota.register(quota.consumers.vacant_key(), parent)
}

fn start_call(quota: &mut Quota, bytes: usize) -> ConsumerId {
    let call = register(quota, Some(CONNECTION));
    assert_eq!(quota.try_admit(call, PermitKind::Call, 0), Ok(vec![]));
    assert_eq!(quota.try_grow(call, bytes), Ok(vec![]));
    call
}

#[test]
fn evicts_newest_call_once_when_older_calls_grow() {
    let max_memory = 32 * MIB;
    let quota = &mut create_quota_with_connection(max_memory, 9);
    let [oldest, middle, newest] = [9 * MIB; 3].map(|bytes| start_call(quota, bytes));
    assert_eq!(quota.try_grow(newest, 2 * MIB), Err(LimitError::MemoryFull { max_memory }));
    assert_eq!(quota.try_grow(oldest, 2 * MIB), Ok(vec![(newest, NewerThanRequester)]));
    assert_eq!(quota.try_grow(middle, 2 * MIB), Ok(vec![]));
    assert_eq!(quota.try_grow(oldest, 17 * MIB), Err(LimitError::CallTooLarge { max_memory }));
}

#[test]
fn evicts_older_idle_call_before_newer_working_call() {
    let quota = &mut create_quota_with_connection(32 * MIB, 9);
    let [idle, requester, _newest] = [9 * MIB; 3].map(|bytes| start_call(quota, bytes));
    quota.set_idle(idle, true);
    assert_eq!(quota.try_grow(requester, 2 * MIB), Ok(vec![(idle, Idle)]));
}

#[test]
fn evicts_one_idle_call_for_one_permit() {
    let quota = &mut create_quota_with_connection(32 * MIB, 50);
    let calls: Vec<_> = (0..50).map(|_| start_call(quota, FIXED_BYTES)).collect();
    let new_call = register(quota, Some(CONNECTION));
    let result = quota.try_admit(new_call, PermitKind::Call, FIXED_BYTES);
    assert_eq!(result, Err(LimitError::StreamsFull(50)));
    for &call in &calls {
        quota.set_idle(call, true);
    }
    assert_eq!(
        quota.try_admit(new_call, PermitKind::Call, FIXED_BYTES),
        Ok(vec![(calls[0], Idle)])
    );
}

#[test]
fn evicts_unread_response_only_when_idle() {
    let max_memory = 32 * MIB;
    let quota = &mut create_quota_with_connection(max_memory, 9);
    let requester = start_call(quota, MIB);
    let finished = start_call(quota, 0);
    quota.resize(finished, MemoryKind::Response, 0, 27 * MIB);
    quota.finish_call(finished);
    assert_eq!(quota.try_grow(requester, MIB), Err(LimitError::MemoryFull { max_memory }));
    start_call(quota, MAX_SMALL_CALL_BYTES);
    quota.set_idle(finished, true);
    assert_eq!(quota.try_grow(requester, MIB), Ok(vec![(finished, UnreadResponse)]));
}

#[test]
fn keeps_invariants_under_random_events() {
    let mut counts_by_reason = [0; 3];
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut quota = create_quota_with_connection(16 * MIB, 24);
        for _ in 0..1000 {
            for reason in apply_random_event(&mut quota, &mut random) {
                counts_by_reason[reason as usize] += 1;
            }
            assert_totals_match_consumers(&quota);
        }
        let mut ids: Vec<_> = quota.consumers.iter().map(|(id, _)| id).collect();
        ids.sort_by_key(|&id| !quota.state(id).is_call());
        for id in ids {
            quota.unregister(id);
        }
        assert_eq!((quota.used_bytes, quota.used_permit_counts), (0, [0; 3]));
        assert!(quota.eviction_order.is_empty());
    }
    assert!(counts_by_reason.iter().all(|&count| count > 100), "{counts_by_reason:?}");
}

fn apply_random_event(quota: &mut Quota, random: &mut Rng) -> Vec<EvictionReason> {
    let ids: Vec<_> = quota.consumers.iter().map(|(id, _)| id).collect();
    let id = ids[random.usize(..ids.len())];
    let consumer = *quota.state(id);
    let bytes = random.usize(..6 * MIB) >> random.u8(..6);
    match random.u8(..12) {
        0..4 => {
            let kinds = [PermitKind::Connection, PermitKind::HealthCheck, PermitKind::Call];
            let kind = kinds[random.usize(..9).min(2)];
            let parent = (kind != PermitKind::Connection).then_some(consumer.parent.unwrap_or(id));
            let new_id = register(quota, parent);
            return request_and_verify(quota, new_id, FIXED_BYTES, Some(kind));
        }
        4..7 if consumer.permit == Some(PermitKind::Call) && !consumer.is_idle => {
            return request_and_verify(quota, id, bytes, None);
        }
        7 if consumer.is_call() => {
            let freed_bytes = bytes.min(consumer.working_bytes);
            quota.resize(id, MemoryKind::Working, freed_bytes, 0);
            quota.resize(id, MemoryKind::Response, consumer.response_bytes, freed_bytes / 2);
        }
        8 => quota.set_idle(id, !consumer.is_idle),
        9 if consumer.is_call() && !consumer.is_finished => quota.finish_call(id),
        10 | 11 if consumer.call_count == 0 && id != CONNECTION => quota.unregister(id),
        _ => {}
    }
    Vec::new()
}

fn is_idle(consumer: &ConsumerState) -> bool {
    if consumer.is_call() {
        return consumer.is_idle;
    }
    consumer.call_count == consumer.idle_call_count && (consumer.is_idle || consumer.call_count > 0)
}

/// Requests `bytes`, and a permit if `permit` is set, and compares the decision with the rules.
fn request_and_verify(
    quota: &mut Quota,
    id: ConsumerId,
    bytes: usize,
    permit: Option<PermitKind>,
) -> Vec<EvictionReason> {
    let retained_bytes = |quota: &Quota| quota.used_bytes - quota.pending_release_bytes;
    let old_consumers = quota.consumers.clone();
    let old_retained_bytes = retained_bytes(quota);
    let old_permits = quota.used_permit_counts;
    let requester = *quota.state(id);
    let is_large = requester.is_large_call_with(bytes);
    let max_total = if is_large { 14 * MIB } else { 16 * MIB };
    let is_newer = |other: &ConsumerState| match (other.sequence_number, requester.sequence_number)
    {
        (Some(other), Some(own)) => other > own,
        (other, _) => other.is_some() && !is_large,
    };
    let evictable: Vec<(ConsumerId, ConsumerState)> = (old_consumers.iter())
        .map(|(other_id, &(other, _))| (other_id, other))
        .filter(|&(other_id, _)| other_id != id && Some(other_id) != requester.parent)
        .filter(|(_, other)| !other.is_evicted && (is_idle(other) || is_newer(other)))
        .collect();

    let result = match permit {
        Some(kind) => quota.try_admit(id, kind, bytes),
        None => quota.try_grow(id, bytes),
    };
    let evictions = match result {
        Ok(evictions) => evictions,
        Err(error) => {
            assert_eq!(
                (retained_bytes(quota), quota.used_permit_counts),
                (old_retained_bytes, old_permits)
            );
            let evictable_bytes: usize =
                evictable.iter().map(|(_, other)| other.evictable_bytes()).sum();
            match error {
                LimitError::MemoryFull { .. } => {
                    assert!(old_retained_bytes + bytes - evictable_bytes > max_total);
                    assert_ne!(permit, Some(PermitKind::HealthCheck));
                }
                LimitError::CallTooLarge { .. } => {
                    assert!(requester.working_bytes + bytes > 11 * MIB)
                }
                _ => assert!(
                    !evictable.iter().any(|(_, other)| other.permit == permit && is_idle(other))
                ),
            }
            // A consumer that gets an error ends.
            if is_large {
                quota.finish_call(id);
            } else {
                quota.unregister(id);
            }
            return Vec::new();
        }
    };

    assert!(retained_bytes(quota) <= max_total || permit == Some(PermitKind::HealthCheck));
    let is_victim = |id: ConsumerId| evictions.iter().any(|&(victim, _)| victim == id);
    for &(victim_id, reason) in &evictions {
        let (_, victim) =
            evictable.iter().find(|(id, _)| *id == victim_id).expect("an evictable victim");
        assert_eq!(reason == NewerThanRequester, !is_idle(victim));
        let ranks_lower = |other: &ConsumerState| {
            is_idle(other) || other.sequence_number > victim.sequence_number
        };
        let mut survivors = evictable.iter().filter(|(id, _)| !is_victim(*id));
        assert!(reason != NewerThanRequester || !survivors.any(|(_, other)| ranks_lower(other)));
    }
    // The last victim was needed for its permit or its memory, or was evicted with its connection.
    if let Some(&(last_id, _)) = evictions.last() {
        let last = old_consumers[last_id].0;
        let is_for_permit =
            permit.is_some_and(|kind| old_permits[kind as usize] == quota.used_permit_count(kind));
        assert!(
            (is_for_permit && evictions.len() == 1)
                || retained_bytes(quota) + last.evictable_bytes() > max_total
                || last.parent.is_some_and(is_victim)
        );
    }
    evictions.into_iter().map(|(_, reason)| reason).collect()
}

fn assert_totals_match_consumers(quota: &Quota) {
    let states = || quota.consumers.iter().map(|(_, (state, _))| state);
    assert_eq!(quota.used_bytes, states().map(ConsumerState::total_bytes).sum::<usize>());
    let evicted = states().filter(|state| state.is_evicted);
    assert_eq!(
        quota.pending_release_bytes,
        evicted.map(ConsumerState::evictable_bytes).sum::<usize>()
    );
    let ranks =
        quota.consumers.iter().filter_map(|(id, (state, _))| Some((EvictionRank::of(state)?, id)));
    assert_eq!(quota.eviction_order, ranks.collect());
    for (kind, limit) in
        [(PermitKind::Connection, 4), (PermitKind::Call, 24), (PermitKind::HealthCheck, 2)]
    {
        assert_eq!(
            quota.used_permit_count(kind),
            states().filter(|state| state.permit == Some(kind)).count()
        );
        assert!(quota.used_permit_count(kind) <= limit);
    }
}
