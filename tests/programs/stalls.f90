! Rank 0 waits for rank 2 on the world, and 2 for 0 on a communicator whose ranks run backwards.
program stalls
    use mpi
    implicit none
    integer :: rank, backwards, request, word, error

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, backwards, error)
    if (rank == 0) call MPI_Recv(word, 1, MPI_INTEGER, 2, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    if (rank == 2) then
        call MPI_Irecv(word, 1, MPI_INTEGER, 2, 6, backwards, request, error)
        call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    end if
    call MPI_Barrier(backwards, error)
    call MPI_Finalize(error)
end program stalls
