! The same nest in an external, a module and a contained procedure. The compiler clones the last two.
module solver
  private
  public :: drive
contains
  subroutine in_module(n, c, a, b)
    real(8) :: c(n, n), a(n, n), b(n, n)
    do j = 1, n; do k = 1, n; do i = 1, n
      c(i, j) = c(i, j) + a(i, k) * b(k, j)
    end do; end do; end do
  end subroutine
  subroutine drive(c, a, b)
    real(8) :: c(*), a(*), b(*)
    call in_module(701, c, a, b)
  end subroutine
end module

subroutine outside(n, c, a, b)
  real(8) :: c(n, n), a(n, n), b(n, n)
  do j = 1, n; do k = 1, n; do i = 1, n
    c(i, j) = c(i, j) - a(i, k) * b(k, j)
  end do; end do; end do
end subroutine

program procedures
  use solver
  integer, parameter :: n = 701
  real(8), allocatable :: a(:, :), b(:, :), c(:, :)
  character(1) :: which
  allocate (a(n, n), b(n, n), c(n, n))
  a = 1d0 / 3; b = 1d0 / 7; c = 0
  call get_command_argument(1, which)
  do m = 1, 4
    if (which == 'o') call outside(n, c, a, b)
    if (which == 'i') call drive(c, a, b)
    if (which == 'c') call contained(n, c, a, b)
  end do
  print *, c(7, 9)
contains
  subroutine contained(n, c, a, b)
    real(8) :: c(n, n), a(n, n), b(n, n)
    integer :: i, j, k
    do j = 1, n; do k = 1, n; do i = 1, n
      c(i, j) = c(i, j) + a(i, k) * b(j, k)
    end do; end do; end do
  end subroutine
end program
