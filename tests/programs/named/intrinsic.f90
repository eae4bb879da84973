! Spends its time in a routine of libgfortran that has no symbol, and that the exported function jumps to.
program intrinsic
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: round
  allocate(a(400, 400))
  a = 0.0025d0
  do round = 1, 100
    b = matmul(a, a)
    a(1, 1) = b(2, 2)
  end do
  print *, sum(b)
end program
