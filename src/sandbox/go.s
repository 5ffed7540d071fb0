// Copied into the vDSO of a Go program: its three clock functions, as the real system call plus an offset.
.pushsection .rodata
.globl killpoint_go_start, killpoint_go_clock_gettime, killpoint_go_gettimeofday, killpoint_go_time, killpoint_go_end
killpoint_go_start:
.Lgo_wall:
    .quad 0
.Lgo_monotonic:
    .quad 0

killpoint_go_clock_gettime:
.Lgo_read:
    mov eax, 228
    syscall
    test eax, eax
    jnz .Lgo_done
    cmp edi, 11
    ja .Lgo_done
    mov r8, qword ptr [rip + .Lgo_wall]
    mov ecx, 0x821  // REALTIME, REALTIME_COARSE and TAI
    bt ecx, edi
    jc .Lgo_add
    mov r8, qword ptr [rip + .Lgo_monotonic]
    mov ecx, 0xd2  // MONOTONIC, its RAW and COARSE forms, and BOOTTIME
    bt ecx, edi
    jnc .Lgo_done
.Lgo_add:
    imul rax, qword ptr [rsi], 1000000000
    add rax, qword ptr [rsi + 8]
    add rax, r8
    mov ecx, 1000000000
    cqo
    idiv rcx
    mov qword ptr [rsi], rax
    mov qword ptr [rsi + 8], rdx
.Lgo_succeed:
    xor eax, eax
.Lgo_done:
    ret

killpoint_go_gettimeofday:
    test rdi, rdi
    jz .Lgo_succeed
    mov rsi, rdi
    xor edi, edi
    call .Lgo_read
    mov rax, qword ptr [rsi + 8]
    mov ecx, 1000
    xor edx, edx
    div rcx
    mov qword ptr [rsi + 8], rax
    jmp .Lgo_succeed

killpoint_go_time:
    push rdi
    sub rsp, 16
    mov rsi, rsp
    xor edi, edi
    call .Lgo_read
    pop rax
    pop rcx
    pop rdi
    test rdi, rdi
    jz .Lgo_done
    mov qword ptr [rdi], rax
    ret
killpoint_go_end:
.popsection
