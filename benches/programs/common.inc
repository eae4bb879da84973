! Inputs and checksums for the Fortran benchmark programs. Each includes this after its `contains`.
integer function size_argument(position)
  integer, intent(in) :: position
  character(16) :: text
  call get_command_argument(position, text)
  read (text, *) size_argument
end function

subroutine fill(a)
  real(8), intent(out) :: a(:, :)
  integer(8), save :: state = 1
  integer :: row, column
  do column = 1, size(a, 2)
    do row = 1, size(a, 1)
      state = iand(state*1103515245_8 + 12345_8, 2147483647_8)
      a(row, column) = state/2147483648d0
    end do
  end do
end subroutine

subroutine print_checksum(a)
  real(8), intent(in) :: a(:, :)
  integer(8) :: total
  integer :: row, column
  total = 0
  do column = 1, size(a, 2)
    do row = 1, size(a, 1)
      total = ieor(ishftc(total, 7), transfer(a(row, column), total))
    end do
  end do
  print '(z16.16)', total
end subroutine
