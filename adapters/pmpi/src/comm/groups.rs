//! Translates all members of an MPI group to ranks of `MPI_COMM_WORLD`.
//!
//! Open MPI's `MPI_Group_translate_ranks` takes time quadratic in the group's size, which this module avoids.

use std::ffi::c_int;

use mpi::ffi::{self, MPI_Group};

use crate::constants::IS_OPEN_MPI;
use crate::own_call::own_call;

/// Returns the world rank of each member, or `None` if the members are the world's ranks in order. A member outside
/// the world gets a negative rank.
///
/// # Safety
/// This thread may call MPI, and `group` is live and has `size` members.
pub(super) unsafe fn world_ranks(group: MPI_Group, size: c_int) -> Option<Vec<c_int>> {
    // SAFETY: both groups are live, every rank is within its group, and both arrays have `size` elements. The
    // reference to the world's group is a new one, so it may be freed.
    unsafe {
        let (mut world, mut world_size) = (ffi::RSMPI_GROUP_NULL, 0);
        own_call!(PMPI_Comm_group(ffi::RSMPI_COMM_WORLD, &mut world));
        own_call!(PMPI_Group_size(world, &mut world_size));
        let ranks = (group != world).then(|| {
            if IS_OPEN_MPI {
                let is_right = |rank, guess| {
                    (0..world_size).contains(&guess) && is_same_process(group, rank, world, guess)
                };
                return translate_by_stride(size, is_right, |rank| translate(group, rank, world));
            }
            let (ranks, mut translated): (Vec<c_int>, _) = ((0..size).collect(), vec![0; size as usize]);
            own_call!(PMPI_Group_translate_ranks(
                group,
                size,
                ranks.as_ptr(),
                world,
                translated.as_mut_ptr()
            ));
            translated
        });
        own_call!(PMPI_Group_free(&mut world));
        ranks.filter(|ranks| !ranks.iter().copied().eq(0..world_size))
    }
}

/// Translates the ranks below `size`, by guessing that each continues the stride of the two before it.
///
/// Open MPI searches the whole world for each rank that it translates, but can check a guess in constant time.
/// Members nearly always come in runs with one stride, so `search` is needed only for the first two of each run.
fn translate_by_stride(
    size: c_int,
    mut is_right: impl FnMut(c_int, c_int) -> bool,
    mut search: impl FnMut(c_int) -> c_int,
) -> Vec<c_int> {
    let (mut before, mut last): (c_int, c_int) = (-2, -1);
    let next = |rank| {
        let guess = last.wrapping_add(last.wrapping_sub(before));
        (before, last) = (last, if is_right(rank, guess) { guess } else { search(rank) });
        last
    };
    (0..size).map(next).collect()
}

/// Returns whether `rank` of `group` is `world_rank` of `world`.
///
/// # Safety
/// This thread may call MPI, both groups are live, and each rank is within its group.
unsafe fn is_same_process(group: MPI_Group, rank: c_int, world: MPI_Group, world_rank: c_int) -> bool {
    // SAFETY: both groups are live and hold these ranks. The group of one process is created and freed here.
    unsafe {
        let mut single = ffi::RSMPI_GROUP_NULL;
        own_call!(PMPI_Group_incl(world, 1, &world_rank, &mut single));
        let is_same_process = translate(group, rank, single) == 0;
        own_call!(PMPI_Group_free(&mut single));
        is_same_process
    }
}

/// # Safety
/// This thread may call MPI, both groups are live, and `rank` is within `from`.
unsafe fn translate(from: MPI_Group, rank: c_int, to: MPI_Group) -> c_int {
    let mut translated = -1;
    // SAFETY: both groups are live, and the arrays are two locals of one element each.
    unsafe { own_call!(PMPI_Group_translate_ranks(from, 1, &rank, to, &mut translated)) };
    translated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_start_of_each_run_is_searched_for() {
        let runs = (0..1000).chain((5000..9000).step_by(4).rev()).chain([-32766, 77_777]).chain(2000..3000);
        let members: Vec<c_int> = runs.collect();
        let mut searches = 0;
        let search = |rank| {
            searches += 1;
            members[rank as usize]
        };
        let found = translate_by_stride(
            members.len() as c_int,
            |rank, guess| members[rank as usize] == guess,
            search,
        );
        assert_eq!((found, searches), (members, 6));
    }
}
