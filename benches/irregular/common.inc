! Sizes for the irregular Fortran programs. Each includes this after its `contains`.
! The first argument is the share of the full work in percent, 100 by default.
include '../programs/common.inc'

! Hides a size from the compiler, as if it had been read from a file.
integer function opaque(n)
  integer, intent(in) :: n
  integer, volatile :: copy
  copy = n
  opaque = copy
end function

integer function scaled(full)
  integer, intent(in) :: full
  integer(8) :: percent
  percent = 100
  if (command_argument_count() > 0) percent = size_argument(1)
  scaled = int((opaque(full)*percent + 99)/100)
end function
