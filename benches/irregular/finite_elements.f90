! Nonlinear heat conduction on a mesh of distorted quadrilaterals, with explicit steps.
! Shows: indexing through a table, floating-point sums into scattered cells, scratch on the stack,
! a loop called thousands of times for about half a millisecond.
program finite_elements
  implicit none
  real(8), allocatable :: position(:, :), temperature(:, :), heat(:)
  integer, allocatable :: corners(:, :)
  integer :: side, nodes, x, y, node, step
  side = opaque(80)
  nodes = (side + 1)**2
  allocate (position(2, nodes), temperature(nodes, 1), heat(nodes), corners(4, side*side))
  call fill(position)
  call fill(temperature)
  do y = 0, side
    do x = 0, side
      node = y*(side + 1) + x + 1
      position(:, node) = [x, y] + 0.3d0*position(:, node)
      if (x < side .and. y < side) corners(:, y*side + x + 1) = node + [0, 1, side + 2, side + 1]
    end do
  end do
  do step = 1, scaled(4000)
    call assemble(nodes, side*side, corners, position, temperature, heat)
    temperature(:, 1) = temperature(:, 1) + 0.01d0*heat
  end do
  call print_checksum(temperature)
contains
  subroutine assemble(nodes, elements, corners, position, temperature, heat)
    integer, intent(in) :: nodes, elements, corners(4, elements)
    real(8), intent(in) :: position(2, nodes), temperature(nodes)
    real(8), intent(out) :: heat(nodes)
    real(8) :: xy(2, 4), t(4), inflow(4)
    integer :: element, k
    heat = 0
    !$omp parallel do private(xy, t, inflow, k) reduction(+:heat)
    do element = 1, elements
      do k = 1, 4
        xy(:, k) = position(:, corners(k, element))
        t(k) = temperature(corners(k, element))
      end do
      call conduct(xy, t, inflow)
      do k = 1, 4
        heat(corners(k, element)) = heat(corners(k, element)) + inflow(k)
      end do
    end do
  end subroutine

  ! The heat that flows into each corner of one element, from four Gauss points.
  subroutine conduct(xy, t, inflow)
    real(8), intent(in) :: xy(2, 4), t(4)
    real(8), intent(out) :: inflow(4)
    real(8), parameter :: r(4) = [-1, 1, 1, -1], s(4) = [-1, -1, 1, 1], gauss = 1/sqrt(3d0)
    real(8) :: weights(4), dr(4), ds(4), dx(4), dy(4), xr, xs, yr, ys, area, conductivity
    integer :: point
    inflow = 0
    do point = 1, 4
      weights = (1 + r*r(point)*gauss)*(1 + s*s(point)*gauss)/4
      dr = r*(1 + s*s(point)*gauss)/4
      ds = s*(1 + r*r(point)*gauss)/4
      xr = sum(dr*xy(1, :))
      xs = sum(ds*xy(1, :))
      yr = sum(dr*xy(2, :))
      ys = sum(ds*xy(2, :))
      area = xr*ys - xs*yr
      dx = (ys*dr - yr*ds)/area
      dy = (xr*ds - xs*dr)/area
      conductivity = exp(-sum(weights*t))
      inflow = inflow - conductivity*area*(dx*sum(dx*t) + dy*sum(dy*t))
    end do
  end subroutine
  include 'common.inc'
end program
