! Cholesky's factorisation, updating the trailing columns at each step.
program cholesky
  implicit none
  real(8), allocatable :: a(:, :)
  integer :: n, k
  n = size_argument(1)
  allocate (a(n, n))
  call fill(a)
  do k = 1, n
    a(k, k) = a(k, k) + n
  end do
  call factorise(a, n)
  call print_checksum(a)
contains
  subroutine factorise(a, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n, n)
    integer :: pivot, row, column
    do pivot = 1, n
      a(pivot, pivot) = sqrt(a(pivot, pivot))
      do row = pivot + 1, n
        a(row, pivot) = a(row, pivot)/a(pivot, pivot)
      end do
      do column = pivot + 1, n
        do row = column, n
          a(row, column) = a(row, column) - a(row, pivot)*a(column, pivot)
        end do
      end do
    end do
  end subroutine
  include 'common.inc'
end program
