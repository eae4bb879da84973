! Powers of a Markov chain's matrix, by the `matmul` in libgfortran, which is already blocked and vectorised.
! Arguments: states and steps.
program markov
  implicit none
  real(8), allocatable :: transition(:, :), power(:, :)
  integer :: n, step, state
  n = size_argument(1)
  allocate (transition(n, n))
  call fill(transition)
  ! The chain mostly stays where it is, so that its powers are slow to converge.
  do state = 1, n
    transition(state, state) = 10*n
    transition(:, state) = transition(:, state)/sum(transition(:, state))
  end do
  power = transition
  do step = 1, size_argument(2)
    power = matmul(transition, power)
  end do
  call print_checksum(power)
contains
  include 'common.inc'
end program
