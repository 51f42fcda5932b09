//! The world ranks of a group's members, in time that grows with its size and not with the square of it.

use std::ffi::c_int;

use mpi::ffi::{self, MPI_Group};

use crate::constants::IS_OPEN_MPI;

/// `None` if they are the world's, in order. One outside the world is negative.
///
/// # Safety
/// `group` is live, and has `size` members.
pub unsafe fn world_ranks(group: MPI_Group, size: c_int) -> Option<Vec<c_int>> {
    // SAFETY: as the caller promises. The world's group is ours to free, and both arrays have `size` elements.
    unsafe {
        let (mut world, mut world_size) = (ffi::RSMPI_GROUP_NULL, 0);
        ffi::PMPI_Comm_group(ffi::RSMPI_COMM_WORLD, &mut world);
        ffi::PMPI_Group_size(world, &mut world_size);
        let ranks = (group != world).then(|| {
            if IS_OPEN_MPI != 0 {
                let is =
                    |rank, guess| (0..world_size).contains(&guess) && is_member(group, rank, world, guess);
                return by_guessing(size, is, |rank| translate(group, rank, world));
            }
            let (ranks, mut translated): (Vec<c_int>, _) = ((0..size).collect(), vec![0; size as usize]);
            ffi::PMPI_Group_translate_ranks(group, size, ranks.as_ptr(), world, translated.as_mut_ptr());
            translated
        });
        ffi::PMPI_Group_free(&mut world);
        ranks.filter(|ranks| !ranks.iter().copied().eq(0..world_size))
    }
}

/// Open MPI searches the whole world for each rank that it translates, but checks a guess at once. Members
/// nearly always come in runs with one stride, so only the first two of each run are searched for.
fn by_guessing(
    size: c_int,
    mut is: impl FnMut(c_int, c_int) -> bool,
    mut search: impl FnMut(c_int) -> c_int,
) -> Vec<c_int> {
    let (mut before, mut last): (c_int, c_int) = (-2, -1);
    let next = |rank| {
        let guess = last.wrapping_add(last.wrapping_sub(before));
        (before, last) = (last, if is(rank, guess) { guess } else { search(rank) });
        last
    };
    (0..size).map(next).collect()
}

/// # Safety
/// Both groups are live, and each has the rank that follows it.
unsafe fn is_member(group: MPI_Group, rank: c_int, world: MPI_Group, world_rank: c_int) -> bool {
    // SAFETY: as the caller promises; the new group is ours to free.
    unsafe {
        let mut alone = ffi::RSMPI_GROUP_NULL;
        ffi::PMPI_Group_incl(world, 1, &world_rank, &mut alone);
        let is_member = translate(group, rank, alone) == 0;
        ffi::PMPI_Group_free(&mut alone);
        is_member
    }
}

/// # Safety
/// Both groups are live, and the first has this rank.
unsafe fn translate(from: MPI_Group, rank: c_int, to: MPI_Group) -> c_int {
    let mut translated = -1;
    // SAFETY: as the caller promises.
    unsafe { ffi::PMPI_Group_translate_ranks(from, 1, &rank, to, &mut translated) };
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
        let found =
            by_guessing(members.len() as c_int, |rank, guess| members[rank as usize] == guess, search);
        assert_eq!((found, searches), (members, 6));
    }
}
