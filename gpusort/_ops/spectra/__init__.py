"""What gpusort.fft and gpusort.signal share: samples, windows, and one operation on the GPU."""
