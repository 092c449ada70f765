//! Who signs a step's transaction.
//!
//! A key that gives authority over a token or a topic signs only for the actor that holds it. Otherwise
//! any actor could mint, and a plan that says so would pass. Signatures of consent are added as needed.

use assay_ledger::{PublicKey, Submission};

use super::World;
use super::locks::Holder;
use crate::plan::Step;
use crate::plan::keys::Role;
use crate::plan::refs::{ActorRef, Name};

/// The actors that hold the keys of authority which the step may need, in the order of its roles.
fn holders(step: &Step, world: &World<'_>) -> Vec<(Role, Holder)> {
    let Some(authority) = step.operation.authority() else { return Vec::new() };
    let entity = world.number_of(&authority.entity);
    let mut holders = Vec::new();
    for role in authority.roles {
        let of_role = world.locks().holders(entity, role);
        holders.extend(of_role.into_iter().map(|holder| (role, holder)));
    }
    holders
}

/// The keys that sign, the payer's first. `consenting` are those of others whose consent is needed.
pub(super) fn keys(
    step: &Step,
    mut consenting: Vec<PublicKey>,
    world: &World<'_>,
) -> Vec<PublicKey> {
    let holders = holders(step, world);
    let mut keys = world.signers_for(world.actor(&step.payer).id.into());
    if let Some(named) = &step.signers {
        keys.extend(named.iter().flat_map(|signer| world.signers_of(signer)));
        return keys;
    }
    keys.extend(world.signers_of(&step.actor));
    // An actor keeps what it was given, even after it has changed its own key.
    let held = holders.iter().filter(|(_, holder)| holder.actor == step.actor);
    keys.extend(held.flat_map(|(_, holder)| holder.signers.clone()));
    keys.extend(world.signers_for(world.actor(&step.actor).id.into()));

    // A holder's consent to something else would lend the step its authority too.
    let main_role = step.operation.authority().and_then(|it| it.roles.first().copied());
    let is_authorised =
        holders.iter().any(|(role, holder)| Some(*role) == main_role && holder.actor == step.actor);
    if !is_authorised {
        consenting.retain(|key| holders.iter().all(|(_, holder)| !holder.signers.contains(key)));
    }
    keys.extend(consenting);
    keys
}

/// Who has signed besides the step's actor and its payer.
pub(super) fn others(step: &Step, submission: &Submission, world: &World<'_>) -> Vec<Name> {
    let mut expected = vec![step.actor.0.clone(), step.payer.0.clone()];
    for actor in [&step.actor, &step.payer] {
        let keys = world.signers_for(world.actor(actor).id.into());
        expected.extend(keys.iter().filter_map(|key| world.owner_of(key)));
    }
    let owners = submission.signers.iter().filter_map(|key| world.owner_of(key));
    owners.filter(|owner| !expected.contains(owner)).collect()
}

/// What to write, if the step lacks the signature of another actor that holds a key which it needs.
pub(super) fn missing_authority(step: &Step, world: &World<'_>) -> Option<String> {
    let has_signed = |actor: &ActorRef| {
        *actor == step.payer
            || step.signers.as_ref().map_or(*actor == step.actor, |named| named.contains(actor))
    };
    let (role, Holder { actor, .. }) =
        holders(step, world).into_iter().find(|(_, holder)| !has_signed(&holder.actor))?;
    let named = step.signers.clone().unwrap_or_else(|| vec![step.actor.clone()]);
    let named: String = named.iter().map(|signer| format!("{signer}, ")).collect();
    Some(format!(
        "{actor} holds the {role} key: write `actor: {actor}`, or `signers: [{named}{actor}]`"
    ))
}
