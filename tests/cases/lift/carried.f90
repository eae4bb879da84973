! Loads that gfortran carries from one iteration to the next, on assumed-shape arrays.
! build: gcc -O0
! build: gcc -O2
! build: gcc -O3
! build: gcc -O3 -mavx2 -mfma
! expect: accelerated
program carried
  implicit none
  real(8), allocatable :: u(:, :), v(:, :)
  allocate (u(202 + command_argument_count(), 199), v(202, 199))
  call fill(u)
  call fill(v)
  call relax(u, v)
  call print_checksum(u)
contains
  subroutine relax(u, v)
    real(8), intent(inout) :: u(:, :), v(:, :)
    integer :: step, x, y
    do step = 1, 4000
      do y = 2, size(u, 2) - 1
        do x = 2, size(u, 1) - 1
          v(x, y) = 0.2d0*(u(x - 1, y) + u(x, y) + u(x + 1, y) + u(x, y - 1) + u(x, y + 1))
        end do
      end do
      u = v
    end do
  end subroutine
  include 'common.inc'
end program
