# Open MPI as one process: no daemon to wait for, and no search for networks.
export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self
# hwloc would otherwise look for X displays and GPUs at every start.
export HWLOC_COMPONENTS=-gl,-opencl
