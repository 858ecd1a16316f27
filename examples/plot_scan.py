"""Reconstructs a scan and plots a sinogram beside its slice. Without a scan, it simulates one.

python plot_scan.py [SCAN]
"""

import sys

import matplotlib.pyplot as plt

import tomolith as tl


def main(path: str = "") -> None:
    if not path:
        path = "simulated.h5"
        tl.simulate(path, rows=8, center=131.4, photons=20_000, overwrite=True)
    scan = tl.open_scan(path)
    print(scan)
    row = scan.projections.shape[1] // 2
    volume = tl.reconstruct(scan, rows=slice(row, row + 1), filter="hann")

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
    left.imshow(scan.projections[:, row], cmap="gray", aspect="auto")
    left.set(title=f"Row {row}", xlabel="column", ylabel="view")
    figure.colorbar(right.imshow(volume[0], cmap="gray"))
    right.set(title=f"Its slice, with the axis at column {scan.geometry.center:.2f}")
    figure.savefig("scan.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
