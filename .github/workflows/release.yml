# Builds each platform on a machine of its own kind, runs the quickstart there, and drafts a release.
# It signs with the secret GPG_PRIVATE_KEY, a key without a passphrase. Without that, the draft's title says "unsigned".
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux_amd64, runner: ubuntu-24.04 }
          - { platform: linux_arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin_amd64, runner: macos-15-intel }
          - { platform: darwin_arm64, runner: macos-15 }
          - { platform: windows_amd64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - run: rustup update stable && rustup default stable
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          rustup target add "$(uname -m)-unknown-linux-musl"
      - run: cargo xtask dist ${{ matrix.platform }}
        env:
          AWS_LC_SYS_PREBUILT_NASM: "1"
      - name: Run the quickstart from the zip, which must have the tag's version
        run: |
          unzip "target/dist/terraform-provider-opennebula_${GITHUB_REF_NAME#v}_${{ matrix.platform }}.zip" -d "$RUNNER_TEMP/trial"
          cp examples/quickstart/main.tf "$RUNNER_TEMP/trial"
          cd "$RUNNER_TEMP/trial"
          "./terraform-provider-opennebula_$GITHUB_REF_NAME" install
          tofu init
          "./terraform-provider-opennebula_$GITHUB_REF_NAME" sandbox -- tofu apply -auto-approve
          # By name, so that the C library's resolver runs too.
          "./terraform-provider-opennebula_$GITHUB_REF_NAME" sandbox -- bash -c \
            'OPENNEBULA_ENDPOINT=${OPENNEBULA_ENDPOINT/127.0.0.1/localhost} "$0" find user --name oneadmin' "./terraform-provider-opennebula_$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            target/dist/*.zip
            target/dist/*.tar
            target/dist/*.yaml

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: target/dist
          merge-multiple: true
      - run: rustup update stable && rustup default stable
      - name: Write the manifest, the checksums, the mirror and the signature
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
        run: |
          if [ -z "$GPG_PRIVATE_KEY" ]; then
            echo "::warning::The secret GPG_PRIVATE_KEY is not set, so this release is unsigned and no registry will take it."
            echo "TITLE_END= (unsigned)" >>"$GITHUB_ENV"
            cargo xtask dist --no-build
          else
            gpg --batch --import <<<"$GPG_PRIVATE_KEY"
            key=$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" { print $10; exit }')
            cargo xtask dist --no-build --sign "$key"
          fi
          tar -C target/dist --remove-files -czf "target/dist/terraform-provider-opennebula_${GITHUB_REF_NAME#v}_mirror.tar.gz" mirror
      - run: gh release create "$GITHUB_REF_NAME" target/dist/* --title "$GITHUB_REF_NAME$TITLE_END" --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
