! Upwind advection on assumed-shape arrays, with a whole-array copy after each step.
program advection
  implicit none
  real(8), allocatable :: density(:, :), work(:, :)
  integer :: n
  n = size_argument(1)
  allocate (density(n, n), work(n, n))
  call fill(density)
  work = density
  call advect(density, work, size_argument(2))
  call print_checksum(density)
contains
  subroutine advect(u, next, steps)
    real(8), intent(inout) :: u(:, :), next(:, :)
    integer, intent(in) :: steps
    integer :: step, x, y
    do step = 1, steps
      do y = 2, size(u, 2)
        do x = 2, size(u, 1)
          next(x, y) = u(x, y) - 0.3d0*(u(x, y) - u(x - 1, y)) - 0.2d0*(u(x, y) - u(x, y - 1))
        end do
      end do
      u = next
    end do
  end subroutine
  include 'common.inc'
end program
