name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  checks:
    uses: ./.github/workflows/ci.yaml

  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qx "version = \"$version\"" Cargo.toml || { echo "The tag is not the crate's version" >&2; exit 1; }
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  build:
    needs: [checks, names]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - {os: linux, arch: amd64, runner: ubuntu-24.04}
          - {os: linux, arch: arm64, runner: ubuntu-24.04-arm}
          - {os: darwin, arch: amd64, runner: macos-15-intel}
          - {os: darwin, arch: arm64, runner: macos-15}
    env:
      VERSION: ${{ needs.names.outputs.version }}
      PLATFORM: ${{ matrix.os }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/cargo-static.sh build --release
      - run: |
          mkdir dist
          cp target/*/release/blastgate .
          ./blastgate --version
          tar --create --gzip --file "dist/blastgate-$VERSION-$PLATFORM.tar.gz" blastgate LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.PLATFORM }}
          path: dist

  publish:
    needs: [names, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      REGISTRY: ${{ needs.names.outputs.registry }}
      IMAGE: ${{ needs.names.outputs.registry }}/blastgate
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: target/dist
          merge-multiple: true
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make package && cp target/package/*.{crate,tgz} target/dist/
      - run: docker login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      # The image holds the very binary that the archive does.
      - name: Push the image
        run: |
          for arch in amd64 arm64; do
            mkdir "target/$arch"
            tar --extract --file "target/dist/blastgate-$VERSION-linux-$arch.tar.gz" --directory "target/$arch"
            docker buildx build --platform "linux/$arch" --build-context "build=target/$arch" --provenance=false \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
              --tag "$IMAGE:$VERSION-$arch" --push .
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Push the chart
        run: .tools/env/bin/helm push "target/dist/blastgate-$VERSION.tgz" "oci://$REGISTRY/charts"
      - run: cd target/dist && sha256sum -- * >SHA256SUMS
      - uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: target/dist/SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md target/dist/*
